/* The table of functions that every Go binary keeps for its runtime, even when it is stripped. */
#pragma once

#include "base/cursor.h"
#include "binary/image.h"

/* The table points into its image, and needs no freeing. */
struct go_table {
	uint32_t function_count;
	uint32_t version;   /* the Go release that introduced its format: 2, 16, 18 or 20 */
	uint32_t word_size; /* of the addresses and offsets in `index` */
	uint64_t address, text_start;
	struct cursor index, records, names, units, files, steps;
};

/* Go sets these since 1.17. */
enum go_function_flag {
	GO_TOP_FRAME = 1 << 0, /* the root of a stack */
	GO_WRITES_SP = 1 << 1, /* it switches stacks, so its stack heights may mislead */
	GO_ASSEMBLY = 1 << 2,
};

struct go_function {
	const char *name;
	uint64_t start, end; /* with the padding that follows it */
	uint8_t id;	     /* the runtime's funcID: 0 if ordinary, else it varies by release */
	uint8_t flags;
	uint32_t heights_offset, files_offset, lines_offset, first_unit_file;
	uint32_t pcdata_count, funcdata_count;
	struct cursor extras; /* the offsets of its pcdata, and then of its funcdata */
};

/* A value that changes along a function's code. It holds from `start` up to `end`. */
struct go_steps {
	uint64_t start, end;
	int32_t value;

	struct cursor rest;
	uint64_t function_start, function_end;
};

/* False if the image has no table, or one of an unknown format. */
bool go_table_init(struct go_table *table, struct image *image);

/* The address from which the offsets of funcdata count. 0 if it is unknown. */
uint64_t go_table_find_function_data(const struct go_table *table, struct image *image);

/* Indexes follow addresses. False if the entry is damaged. */
bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *function);

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function);

/* The steps at an offset that a function gives. Call go_steps_next before reading the first. */
struct go_steps go_table_steps(const struct go_table *table, const struct go_function *function,
			       uint32_t offset);

/* The values are the distance from the stack pointer up to the return address. */
static inline struct go_steps go_stack_heights(const struct go_table *table,
					       const struct go_function *function)
{
	return go_table_steps(table, function, function->heights_offset);
}

/* False after the last. */
bool go_steps_next(struct go_steps *steps);

/* The name at an offset in `names`, or "". */
const char *go_table_name(const struct go_table *table, uint32_t offset);

/* The path of a file by its number within the function's unit, or "". */
const char *go_table_file(const struct go_table *table, const struct go_function *function,
			  uint32_t number);
