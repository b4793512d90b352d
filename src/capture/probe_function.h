/* Finds every entry point that a function's name stands for, so that no call goes uncounted. */
#pragma once

#include "base/array.h"
#include "binary/image.h"
#include "debuginfo/debug_file.h"

typedef ARRAY(uint64_t) entry_list;

/* The installed debug file of the binary at `path`. Its image is NULL if there is none. */
struct debug_file probe_debug_file(struct image *image, const char *path);

/*
 * Adds each address once. A name that the binary lacks is looked for in its debug file.
 * `path` is the binary's. The error for an unknown name offers near matches.
 */
int probe_function_find(struct image *image, const char *path, const char *name,
			entry_list *entries, struct error *err);
