/* The places where a binary may be, and the proof that a file found there is the right one. */
#pragma once

#include "binary/image.h"

#define VDSO_PATH "[vdso]"

/* The sysroot and our own come first. The rest are containers', oldest first. */
#define SEARCH_ROOTS_MAX 32

struct image_search {
	int roots[SEARCH_ROOTS_MAX];
	size_t root_count, lasting_root_count;
	bool has_warned;
};

/* What is known of the file. Members that are unknown are zero. */
struct wanted_image {
	const char *path;
	struct build_id build_id;
	uint64_t inode, stamp;
	uint32_t pid; /* a live process that maps it at `mapped` */
	struct address_range mapped;
	bool is_from_perf_data; /* so the file at its path may be any other by now */
	uint64_t profile_date;
};

/* `sysroot` may be NULL. */
void image_search_init(struct image_search *search, const char *sysroot);
void image_search_deinit(struct image_search *search);

/* The containers whose root file system holds the image, with a bit for each of `roots`. */
uint32_t image_search_containers_of(const struct image_search *search, const struct image *image);

/* Closes all but those in `kept`, since an open root keeps its container's file system busy. */
void image_search_forget_containers(struct image_search *search, uint32_t kept);

/* 0, -ENOEXEC if the process maps a file that is not ELF, -ENOMEM, or else -ENOENT. */
int image_search_open(struct image_search *search, const struct wanted_image *wanted,
		      struct image **image);

/* That of the running kernel's vDSO for 64-bit processes, or an empty one. */
struct build_id own_vdso_build_id(void);

/* Opens a file, such as "/elf", that perf keeps for a build. Returns a negative errno if none. */
int perf_cache_open(const struct build_id *id, const char *leaf);
