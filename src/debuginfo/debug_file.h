/* Finds the symbols and DWARF that were stripped from a binary. Another build's are never used. */
#pragma once

#include "binary/image.h"

/* Where to look. */
struct debug_places {
	const char *const *folders; /* searched first; ends in NULL, or is NULL */
	const int *roots;	    /* each has its own /usr/lib/debug */
	size_t root_count;
};

/* A file that holds debug information, and where it was found. */
struct debug_file {
	struct image *image; /* NULL if there is none */
	char *path;
};

void debug_file_deinit(struct debug_file *file);

/*
 * Looks by build id, debug link and path. `binary` is NULL if the binary is gone.
 * A file with DWARF is preferred to one with symbols alone.
 */
struct debug_file debug_file_find(const struct debug_places *places, const char *binary_path,
				  const struct build_id *id, struct image *binary);

/* The path of the file to which dwz has moved what this one shares with others, or NULL. */
const char *debug_shared_link(struct image *image, struct build_id *id);

/* `user_path` is that of the file with the link. */
struct debug_file debug_file_find_shared(const struct debug_places *places, const char *user_path,
					 const char *link, const struct build_id *id);

typedef bool debug_file_test(void *context, struct image *image);

/* The first file that `accept` takes, of those that may be the .dwo or .dwp that `link` names. */
struct debug_file debug_file_find_split(const struct debug_places *places, const char *user_path,
					const char *compile_folder, const char *link,
					debug_file_test *accept, void *context);

bool image_has_dwarf(const struct image *image);
