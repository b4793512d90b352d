/*
 * Functions overlap and keep arriving, so they are not sorted. Each is listed in the one or two
 * aligned blocks that it touches, of a size at least its own.
 */
#include "symbol/jit_code.h"

#include <string.h>

#include "base/hash.h"

#define SMALLEST_SHIFT 10
#define SHIFT_STEP 4
#define FUNCTION_SIZE_MAX (UINT64_C(1) << 34)
#define NAME_LENGTH_MAX 4096

struct block {
	uint64_t number, shift;
	uint32_t newest; /* an index in `links` plus one */
};

void jit_code_init(struct jit_code *code)
{
	*code = (struct jit_code){ .blocks = TABLE_OF(struct block, shift) };
}

void jit_code_deinit(struct jit_code *code)
{
	array_deinit(&code->functions);
	array_deinit(&code->names);
	array_deinit(&code->links);
	table_deinit(&code->blocks);
	jit_code_init(code);
}

static bool list_newest_function(struct jit_code *code)
{
	const struct jit_function *function = array_last(&code->functions);
	struct block key = { .shift = SMALLEST_SHIFT };

	while ((function->end - function->start - 1) >> key.shift)
		key.shift += SHIFT_STEP;
	code->used_shifts |= UINT64_C(1) << key.shift;
	for (key.number = function->start >> key.shift;
	     key.number <= (function->end - 1) >> key.shift; key.number++) {
		struct block *block = table_add(&code->blocks, &key, NULL);

		if (!block ||
		    !array_push(&code->links,
				(struct jit_link){ code->functions.count - 1, block->newest }))
			return false;
		block->newest = code->links.count;
	}
	return true;
}

void jit_code_add(struct jit_code *code, uint64_t start, uint64_t size, uint64_t time,
		  const char *name, size_t name_length)
{
	const size_t length = strnlen(name, MIN(name_length, NAME_LENGTH_MAX));

	if (!length || !size || size > FUNCTION_SIZE_MAX || start + size < start)
		return;

	const uint64_t identity[] = { hash_bytes(name, length), start };
	const struct jit_function function = { start, start + size, time, code->names.count,
					       hash_bytes(identity, sizeof(identity)) | 1 };

	if (code->names.count > UINT32_MAX || !array_reserve(&code->names, length + 1)) {
		code->out_of_memory = true;
		return;
	}
	*(char *)mempcpy(code->names.items + function.name, name, length) = '\0';
	code->names.count += length + 1;
	if (!array_push(&code->functions, function) || !list_newest_function(code))
		code->out_of_memory = true;
}

const struct jit_function *jit_code_find(const struct jit_code *code, uint64_t address,
					 uint64_t time)
{
	const struct jit_function *last_before = NULL, *first_after = NULL;

	for (uint64_t shifts = code->used_shifts; shifts; shifts &= shifts - 1) {
		const int shift = __builtin_ctzll(shifts);
		const struct block *block =
			table_find(&code->blocks, &(struct block){ address >> shift, shift });

		for (uint32_t next = block ? block->newest : 0; next;) {
			const struct jit_link *link = &code->links.items[next - 1];
			const struct jit_function *function =
				&code->functions.items[link->function];

			next = link->older;
			if (address < function->start || address >= function->end)
				continue;
			if (function->time <= time) {
				if (!last_before || function > last_before)
					last_before = function;
				break;
			}
			if (!first_after || function < first_after)
				first_after = function;
		}
	}
	return last_before ? last_before : first_after;
}

size_t jit_code_memory(const struct jit_code *code)
{
	return code->names.count + code->functions.count * sizeof(struct jit_function) +
	       code->links.count * sizeof(struct jit_link) +
	       code->blocks.count * sizeof(struct block);
}
