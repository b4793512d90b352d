#include "unwind/x86/thrower.h"

#include "unwind/x86/instruction.h"

/* Where an _Unwind_Context keeps its return address. The first that a thrower fills is its own. */
#define CONTEXT_RETURN_ADDRESS 0x98

static bool is_in_frame(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
	       operand->mem.base == ZYDIS_REGISTER_RBP;
}

/* Finds the offset from rbp of the first call's first argument, or 0. */
static int64_t find_context(struct image *image, struct address_range function)
{
	int64_t offsets[GENERAL_REGISTERS] = { 0 };
	struct instruction instruction;
	const ZydisDecodedOperand *to = &instruction.operands[0], *from = &instruction.operands[1];

	for (uint64_t at = function.start;
	     at < function.end && instruction_decode(image, at, &instruction) &&
	     !instruction_is_call(&instruction);
	     at = instruction.next) {
		if (instruction.decoded.operand_count_visible != 2 ||
		    to->type != ZYDIS_OPERAND_TYPE_REGISTER)
			continue;

		int64_t *offset =
			&offsets[(unsigned)ZydisRegisterGetId(to->reg.value) % GENERAL_REGISTERS];

		if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_LEA && is_in_frame(from))
			*offset = from->mem.disp.value;
		else if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_MOV &&
			 from->type == ZYDIS_OPERAND_TYPE_REGISTER)
			*offset = offsets[(unsigned)ZydisRegisterGetId(from->reg.value) %
					  GENERAL_REGISTERS];
		else
			*offset = 0;
	}
	return offsets[ZydisRegisterGetId(ZYDIS_REGISTER_RDI)];
}

/* It starts two calls before the handler's address is stored, and ends with that store. */
static struct address_range find_landing(struct image *image, struct address_range function)
{
	uint64_t last_call = 0, call_before = 0;
	struct instruction instruction;
	const ZydisDecodedOperand *to = &instruction.operands[0];

	for (uint64_t at = function.start;
	     at < function.end && instruction_decode(image, at, &instruction);
	     at = instruction.next) {
		if (instruction_is_call(&instruction)) {
			call_before = last_call;
			last_call = at;
		} else if (call_before && instruction.decoded.mnemonic == ZYDIS_MNEMONIC_MOV &&
			   is_in_frame(to) && to->mem.index != ZYDIS_REGISTER_NONE) {
			return (struct address_range){ call_before, instruction.next };
		}
	}
	return (struct address_range){ 0 };
}

/* From there to the jump, the handler's address lies where a live return address was. */
static struct address_range find_handover(struct image *image, uint64_t start, uint64_t limit)
{
	struct instruction instruction;

	for (uint64_t at = start; at < limit && instruction_decode(image, at, &instruction);
	     at = instruction.next)
		if (!instruction_falls_through(&instruction))
			return (struct address_range){ start, instruction.next };
	return (struct address_range){ start, limit };
}

void thrower_mend_rows(struct image *image, struct address_range function, struct rule_rows *rows,
		       size_t first_row)
{
	const int64_t context = find_context(image, function);
	const struct address_range landing = find_landing(image, function);

	if (context >= 0 || context < INT16_MIN || !landing.end)
		return;
	rule_rows_replace(rows, first_row, find_handover(image, landing.end, function.end),
			  &(struct rule){ .kind = RULE_UNSUPPORTED, .origin = ORIGIN_ABI });
	rule_rows_replace(rows, first_row, landing,
			  &(struct rule){ .kind = RULE_OFFSET,
					  .origin = ORIGIN_ABI,
					  .base_register = DWARF_RBP,
					  .offset = 16,
					  .addend = (int16_t)(context + CONTEXT_RETURN_ADDRESS - 8),
					  .saved_rbp = REGISTER_LOST,
					  .saved_rbx = REGISTER_LOST });
}
