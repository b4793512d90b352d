#include "unwind/x86/prologue.h"

#include <string.h>

#include "base/scope.h"
#include "unwind/rule_rows.h"
#include "unwind/x86/function_flow.h"

#define PROLOGUE "\x55\x48\x89\xe5" /* push %rbp; mov %rsp, %rbp */
#define PROLOGUE_SIZE (sizeof(PROLOGUE) - 1)
#define MAX_FUNCTION_SIZE (128 * 1024)
#define PIECE_SIZE 512
/* Some seconds' worth, so that no binary can keep the reader from its samples for good. */
#define MAX_INSTRUCTIONS 20000000

struct read_function {
	uint64_t start;
	ARRAY(uint8_t) framed; /* a bit for each byte of code */
};

struct territory {
	struct image *image;
	struct address_range range;
};

void prologues_deinit(struct prologues *prologues)
{
	table_for_each(struct read_function, function, &prologues->functions)
		array_deinit(&function->framed);
	table_deinit(&prologues->functions);
}

/* From the last prologue up to an address, to the next one. Empty if there is none near. */
static struct address_range between_prologues(struct image *image, uint64_t address)
{
	struct address_range range = { 0, address + MAX_FUNCTION_SIZE };

	for (uint64_t reach = PIECE_SIZE; !range.start && reach <= MAX_FUNCTION_SIZE; reach *= 4) {
		AUTO_FREE uint8_t *bytes = malloc(2 * reach);
		uint64_t first = address - MIN(address, reach);

		while (first < address && !image_has_code_at(image, first))
			first += (address - first + 1) / 2;

		const size_t size = bytes ? image_read(image, first, bytes, 2 * reach) : 0;

		for (const uint8_t *at = bytes;
		     size && (at = memmem(at, bytes + size - at, PROLOGUE, PROLOGUE_SIZE)); at++) {
			if (first + (at - bytes) > address) {
				range.end = first + (at - bytes);
				break;
			}
			range.start = first + (at - bytes);
		}
	}
	return range.start ? range : (struct address_range){ 0 };
}

/* A call with padding after it does not return, and the next function may follow. */
static bool may_enter(const void *context, uint64_t address)
{
	const struct territory *territory = context;
	struct instruction call;

	return address >= territory->range.start && address < territory->range.end &&
	       (skip_padding(territory->image, address, address + 1) == address ||
		!instruction_find_call(territory->image, address, 0, &call));
}

/* Adds what a trace finds. Unreached code up to `cases_end` counts as a switch's cases. */
static void read_function(struct prologues *prologues, struct read_function *function,
			  const struct territory *territory, uint64_t cases_end)
{
	AUTO(function_flow_deinit)
	struct function_flow flow = { territory->image, may_enter, territory };

	if (prologues->work > MAX_INSTRUCTIONS)
		return;
	function_flow_trace(&flow, function->start, cases_end);
	prologues->work += flow.work;
	if (flow.is_amiss || flow.out_of_memory)
		return;
	table_for_each(const struct flow_point, point, &flow.points) {
		const struct rule rule = frame_shape_rule(point->shape);
		const size_t first = point->address - function->start, end = first + point->length;

		if (rule_uses_frame_pointer(&rule) &&
		    array_extend(&function->framed, howmany(end, 8)))
			for (size_t offset = first; offset < end; offset++)
				setbit(function->framed.items, offset);
	}
}

static bool is_framed(const struct read_function *function, uint64_t address)
{
	const size_t offset = address - function->start;

	return offset / 8 < function->framed.count && isset(function->framed.items, offset);
}

bool prologues_find_frame(struct prologues *prologues, struct image *image, uint64_t start,
			  uint64_t address, bool is_call)
{
	const struct territory territory = { image, between_prologues(image, address) };
	bool is_new;

	if (!territory.range.end || territory.range.start < start)
		return false;
	if (!prologues->functions.entry_size)
		prologues->functions = TABLE_OF(struct read_function, start);

	struct read_function *function =
		table_add(&prologues->functions, &territory.range.start, &is_new);

	if (!function)
		return false;
	if (is_new)
		read_function(prologues, function, &territory, 0);
	/*
	 * What looks like a case of a switch may be a frameless function. One that makes calls
	 * gives itself away by its epilogue, but a leaf may not.
	 */
	if (is_call && !is_framed(function, address))
		read_function(prologues, function, &territory, address + 1);
	return is_framed(function, address);
}
