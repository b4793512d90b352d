/* All that resolving needs from outside. */
#pragma once

#include "binary/image_store.h"
#include "model/run.h"

/*
 * Names come after stacks, with two exceptions: generated code must be named while it is there,
 * and the kernel's frames are judged by name. When memory runs out, these set the catalog's flag.
 */
struct namer {
	void (*note_mapping)(void *self, uint32_t pid, bool is_live,
			     const struct mapping_event *mapping);
	void (*note_exit)(void *self, uint32_t pid);
	/* Adds a location in generated code, named as that code was at `time`. */
	uint32_t (*add_jit_location)(void *self, struct catalog *catalog, uint32_t pid,
				     uint64_t time, const struct location *location);
	/* Gives every location at least its symbol. */
	void (*name_locations)(void *self, struct catalog *catalog);
	/* Where the kernel had each of the symbols. A range is empty if that is unknown. */
	void (*locate_in_kernel)(void *self, const struct module *kernel,
				 const char *const *symbols, size_t count,
				 struct address_range *ranges);
	void *self;
};

struct resolve_context {
	struct catalog *catalog;
	struct image_store *images;
	struct namer namer;
	struct run *run; /* it says which sources to walk with, and takes the losses */
	uint32_t kernel_module;
	bool is_live;
};
