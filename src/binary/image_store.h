/*
 * Finds the binary behind a mapping or a module, and keeps it open, so that it can still be read
 * after its process has exited or its file has gone. A file whose build id differs is never used.
 */
#pragma once

#include "binary/image.h"
#include "model/event.h"

struct image_store;

struct image_store_options {
	const char *sysroot; /* searched before the path itself; may be NULL */
	bool is_live;	     /* the pids in mappings are processes of this machine, now */
};

/* A binary as the store knows it. It does not belong to any catalog. */
struct binary {
	const char *path;
	enum module_kind kind;
	struct build_id build_id;
	uint64_t variant;
	struct image *image; /* NULL unless the kind is MODULE_ELF */
	uint32_t id;	     /* never used again by this store */
	/* If it has no build id: before this time of clock_now, its inode may have been another's.
	 */
	uint64_t settled_time;
};

struct image_store *image_store_new(const struct image_store_options *options);
void image_store_free(struct image_store *store);

/*
 * Returns a reference to the binary of a mapping, and in `address` the module address of its first
 * byte. Anonymous code is MODULE_JIT, and a file that cannot be had is MODULE_BY_OFFSET.
 * NULL means no memory. A `pid` of 0 and an empty mapping open a path as this process sees it.
 */
struct binary *image_store_map(struct image_store *store, uint32_t pid,
			       const struct mapping_event *mapping, uint64_t *address);

/* Whether a mapping with this path has no file behind it. */
bool mapping_is_anonymous(const char *path);

void binary_drop(struct binary *binary);

/* Closes the binaries that nobody holds. Until then image_store_find still finds them. */
void image_store_trim(struct image_store *store);

uint32_t binary_add_module(const struct binary *binary, struct catalog *catalog);

/*
 * The image of a module: one that is open already, or the same build on disk. Else NULL.
 * It lasts until the next image_store_trim.
 */
struct image *image_store_find(struct image_store *store, const struct catalog *catalog,
			       uint32_t module);

/*
 * The roots under which binaries were found, for untrusted_open: the sysroot, this process's own,
 * and those of the containers seen last. They last until the store is next used.
 */
size_t image_store_roots(const struct image_store *store, const int **roots);
