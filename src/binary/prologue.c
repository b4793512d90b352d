#include "binary/prologue.h"

#include <string.h>

#include "base/scope.h"
#include "binary/function_flow.h"
#include "binary/rule_rows.h"

#define PROLOGUE "\x55\x48\x89\xe5" /* push %rbp; mov %rsp, %rbp */
#define PROLOGUE_SIZE (sizeof(PROLOGUE) - 1)
#define MAX_FUNCTION_SIZE (128 * 1024)
#define PIECE_SIZE 512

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

static bool is_inside(const void *context, uint64_t address)
{
	const struct address_range *range = context;

	return address >= range->start && address < range->end;
}

bool prologue_has_built_frame(struct image *image, uint64_t address, bool is_call)
{
	const struct address_range range = between_prologues(image, address);
	AUTO(function_flow_deinit) struct function_flow flow = { image, is_inside, &range };

	if (!range.end)
		return false;
	/*
	 * What looks like a case of a switch may be a frameless function. One that makes calls
	 * gives itself away by its epilogue, but a leaf may not.
	 */
	function_flow_trace(&flow, range.start, is_call ? address + 1 : 0);
	if (flow.is_amiss || flow.out_of_memory)
		return false;
	table_for_each(const struct flow_point, point, &flow.points) {
		const struct rule rule = frame_shape_rule(point->shape);

		if (address - point->address < point->length)
			return rule_uses_frame_pointer(&rule);
	}
	return false;
}
