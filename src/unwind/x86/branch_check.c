#include "unwind/x86/branch_check.h"

#include "unwind/x86/instruction.h"

static enum branch_kind kind_of(const struct instruction *instruction)
{
	switch (instruction->decoded.meta.category) {
	case ZYDIS_CATEGORY_COND_BR:
		return BRANCH_CONDITIONAL;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return instruction->target ? BRANCH_JUMP : BRANCH_INDIRECT_JUMP;
	case ZYDIS_CATEGORY_CALL:
		return instruction->target ? BRANCH_CALL : BRANCH_INDIRECT_CALL;
	case ZYDIS_CATEGORY_RET:
		return BRANCH_RETURN;
	default:
		return BRANCH_UNKNOWN;
	}
}

enum branch_kind branch_kind_at(struct image *image, uint64_t address, uint64_t *target)
{
	struct instruction instruction;

	*target = 0;
	if (!instruction_decode(image, address, &instruction))
		return BRANCH_UNKNOWN;
	*target = instruction.target;
	return kind_of(&instruction);
}

bool code_runs_straight(struct image *image, uint64_t start, uint64_t end)
{
	struct instruction instruction;

	for (uint64_t address = start;
	     address <= end && instruction_decode(image, address, &instruction);
	     address = instruction.next) {
		if (address == end)
			return kind_of(&instruction) != BRANCH_UNKNOWN;
		if (instruction_is_call(&instruction) || !instruction_falls_through(&instruction))
			return false;
	}
	return false;
}
