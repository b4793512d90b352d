/* Which generated function held which addresses when, in one process. */
#pragma once

#include "base/array.h"
#include "base/table.h"

struct jit_function {
	uint64_t start, end;
	uint64_t time;	  /* from when it was there; 0 if unknown */
	uint32_t name;	  /* an offset in `names` */
	uint32_t version; /* a hash of the name and start; never 0 */
};

struct jit_link {
	uint32_t function, older; /* `older` is an index in `links` plus one, or 0 */
};

struct jit_code {
	ARRAY(struct jit_function) functions; /* oldest first */
	ARRAY(char) names;
	ARRAY(struct jit_link) links;
	struct table blocks;
	uint64_t used_shifts; /* a bit for each size of block */
	bool out_of_memory;
};

void jit_code_init(struct jit_code *code);

/* Leaves it empty and usable. */
void jit_code_deinit(struct jit_code *code);

/* Ignores a function with no name or no bytes. The name needs no terminator. */
void jit_code_add(struct jit_code *code, uint64_t start, uint64_t size, uint64_t time,
		  const char *name, size_t name_length);

/*
 * The function added last of those that held the address by `time`. Failing that the first that
 * came later, since a runtime may announce code that is already running. Or NULL.
 */
const struct jit_function *jit_code_find(const struct jit_code *code, uint64_t address,
					 uint64_t time);

static inline const char *jit_function_name(const struct jit_code *code,
					    const struct jit_function *function)
{
	return code->names.items + function->name;
}

size_t jit_code_memory(const struct jit_code *code);
