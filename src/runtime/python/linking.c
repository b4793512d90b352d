#include "runtime/python/linking.h"

#include <string.h>

#include "unwind/x86/instruction.h"

#define MAX_PROLOGUE_INSTRUCTIONS 96
#define MAX_LINKING_INSTRUCTIONS 16

/* Whether it stores a pointer at this offset in some struct that is not on the stack. */
static bool stores_member(const struct instruction *instruction, int64_t offset)
{
	const ZydisDecodedOperand *to = &instruction->operands[0];

	return instruction->decoded.operand_count_visible == 2 &&
	       to->type == ZYDIS_OPERAND_TYPE_MEMORY && to->actions == ZYDIS_OPERAND_ACTION_WRITE &&
	       to->mem.base != ZYDIS_REGISTER_RSP && to->mem.index == ZYDIS_REGISTER_NONE &&
	       to->mem.disp.value <= offset && offset + 8 <= to->mem.disp.value + to->size / 8;
}

/* It ends at the check for too deep a recursion, which is the first branch after the link. */
struct address_range python_find_blank_cframe(struct image *image, uint64_t evaluator,
					      const struct python_offsets *at)
{
	struct instruction instruction = { .next = evaluator };
	uint64_t start = 0;

	for (int i = 0; i < MAX_PROLOGUE_INSTRUCTIONS &&
			instruction_decode(image, instruction.next, &instruction);
	     i++) {
		if (start &&
		    (instruction_is_jump(&instruction) || instruction_is_call(&instruction)))
			return (struct address_range){ start, instruction.address };
		if (!start && stores_member(&instruction, at->newest_frame))
			start = instruction.next;
	}
	return (struct address_range){ 0 };
}

bool python_is_linking(const struct runtime_host *host, const struct runtime_item *newest,
		       uint64_t address)
{
	const struct address_range evaluator = host->setup.evaluator[0];
	struct instruction instruction;
	struct python_layout layout;

	memcpy(&layout, host->setup.layout, sizeof(layout));
	/* A frame that has begun to run is linked. A frame object is linked when it is made. */
	if (layout.frames == PYTHON_FRAME_OBJECTS ||
	    (newest->position && newest->position != POSITION_UNKNOWN))
		return false;
	/* Other functions fill in other objects at that offset. */
	if (address < evaluator.start || address >= evaluator.end)
		return false;
	for (int i = 0; i < MAX_LINKING_INSTRUCTIONS &&
			instruction_decode(host->code->binary->image, address, &instruction);
	     i++) {
		if (stores_member(&instruction, layout.at.caller))
			return true;
		address = instruction_falls_through(&instruction) ? instruction.next
								  : instruction.target;
		if (!address || instruction_is_call(&instruction))
			break;
	}
	return false;
}
