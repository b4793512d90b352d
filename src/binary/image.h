/*
 * An ELF binary, open for reading. Addresses are the file's own virtual addresses. The file may be
 * damaged, and may be deleted, rewritten or cut short while it is open: that costs answers only.
 */
#pragma once

#include <libelf.h>

#include "base/error.h"
#include "base/scope.h"
#include "model/catalog.h"

struct image;

struct address_range {
	uint64_t start, end;
};

typedef ARRAY(struct address_range) range_list;

struct image_section {
	const uint8_t *bytes; /* uncompressed; they last as long as the image */
	uint64_t size, address;
};

struct image_symbol {
	uint64_t start, end; /* `end` equals `start` if the symbol has no size */
	const char *name;    /* lasts as long as the image */
};

/* Takes over the descriptor, on failure too. */
int image_open(int fd, struct image **image, struct error *err);
/* Copies the bytes. */
int image_open_memory(const void *bytes, size_t size, struct image **image, struct error *err);
void image_free(struct image *image);
DEFINE_RELEASE(image)

Elf *image_elf(const struct image *image);
bool image_is_x86_64(const struct image *image);
uint64_t image_entry(const struct image *image);

/* The file's descriptor, which stays the image's own. */
int image_fd(const struct image *image);

/* False once the file has been rewritten in place. From then on nothing more is read from it. */
bool image_is_intact(struct image *image);

/* Whether any part read so far was damaged. */
bool image_is_damaged(const struct image *image);

/* Stands in for a build id: a hash of the file's size, time of last change and content. */
uint64_t image_stamp(const struct image *image);

/* Also takes the stamps of older recordings, which leave out the content. */
bool image_has_stamp(const struct image *image, uint64_t stamp);

bool image_identify_file(const struct image *image, uint64_t *inode, uint64_t *size);

/* Its size is 0 if the file has none. */
const struct build_id *image_build_id(const struct image *image);

/* Where a process that loads the file sees the first byte of the build id, or 0. */
uint64_t image_build_id_address(const struct image *image);

/* The path of its dynamic loader, or NULL. */
const char *image_interpreter(const struct image *image);

/*
 * The address of the first byte of an executable mapping, which may lie before its segment's start.
 * False if no executable segment overlaps the mapping.
 */
bool image_mapping_address(const struct image *image, uint64_t file_offset, uint64_t size,
			   uint64_t *address);

/* The executable segments, by address. */
size_t image_code_ranges(const struct image *image, const struct address_range **ranges);

/* Copies loaded bytes, up to the end of their segment. Returns how many it copied. */
size_t image_read(struct image *image, uint64_t address, void *buffer, size_t size);

/* Whether the section has bytes in this file. It reads none of them. */
bool image_has_section(const struct image *image, const char *name);

/* False if the section is missing, has no bytes in this file, or is damaged. */
bool image_section(struct image *image, const char *name, struct image_section *section);

/*
 * The functions in .symtab and .dynsym, and the PLT stubs as "name@plt", by address.
 * Of several names for one address, the one that a programmer would expect is kept.
 */
size_t image_symbols(struct image *image, const struct image_symbol **symbols);

/* Local labels of assembly code, by address. They need not be the starts of functions. */
size_t image_labels(struct image *image, const struct image_symbol **labels);

/* The functions that analysis of the code has found so far, by address. src/unwind fills it. */
range_list *image_found_functions(struct image *image);

enum function_kind {
	FUNCTION_MISSING,
	FUNCTION_PLAIN,
	FUNCTION_INDIRECT, /* an ifunc: its code is the resolver's */
};

/* Finds the function with this name or alias. `code` may be NULL. */
enum function_kind image_find_function(struct image *image, const char *name,
				       struct address_range *code);

/* The address of a variable or function that .dynsym defines. */
bool image_find_export(struct image *image, const char *name, uint64_t *address);

/* Ignores the sizes, because old perf.data files pad every id to the full length. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);
