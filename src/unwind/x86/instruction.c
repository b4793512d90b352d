#include "unwind/x86/instruction.h"

#define DIRECT_CALL_LENGTH 5
#define LONGEST_USUAL_CALL 9

bool instruction_decode_bytes(const uint8_t *bytes, size_t size, uint64_t address,
			      struct instruction *instruction)
{
	const ZydisDecodedOperand *first = &instruction->operands[0];
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &instruction->decoded,
						 instruction->operands)))
		return false;
	instruction->address = address;
	instruction->next = address + instruction->decoded.length;
	instruction->target = 0;
	if (instruction->decoded.operand_count && first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
	    first->imm.is_relative)
		instruction->target = instruction->next + first->imm.value.u;
	return true;
}

bool instruction_decode(struct image *image, uint64_t address, struct instruction *instruction)
{
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];

	return instruction_decode_bytes(bytes, image_read(image, address, bytes, sizeof(bytes)),
					address, instruction);
}

bool instruction_is_trap(const struct instruction *instruction)
{
	switch (instruction->decoded.mnemonic) {
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
		return true;
	default:
		return false;
	}
}

bool instruction_falls_through(const struct instruction *instruction)
{
	return instruction->decoded.mnemonic != ZYDIS_MNEMONIC_JMP &&
	       instruction->decoded.mnemonic != ZYDIS_MNEMONIC_RET &&
	       !instruction_is_trap(instruction);
}

uint64_t skip_padding(struct image *image, uint64_t address, uint64_t end)
{
	struct instruction instruction;

	while (address < end && instruction_decode(image, address, &instruction) &&
	       (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_NOP ||
		instruction.decoded.mnemonic == ZYDIS_MNEMONIC_INT3))
		address = instruction.next;
	return MIN(address, end);
}

bool image_has_code_at(const struct image *image, uint64_t address)
{
	const struct address_range *ranges;
	const size_t count = image_code_ranges(image, &ranges);

	for (size_t i = 0; i < count; i++)
		if (address >= ranges[i].start && address < ranges[i].end)
			return true;
	return false;
}

static bool call_ends_at(struct image *image, uint64_t return_addr, unsigned length,
			 struct instruction *call)
{
	return instruction_decode(image, return_addr - length, call) && instruction_is_call(call) &&
	       call->next == return_addr;
}

bool instruction_find_call(struct image *image, uint64_t return_addr, unsigned length,
			   struct instruction *call)
{
	if (length)
		return call_ends_at(image, return_addr, length, call);
	if (call_ends_at(image, return_addr, DIRECT_CALL_LENGTH, call) &&
	    image_has_code_at(image, call->target))
		return true;
	for (length = 2; length <= LONGEST_USUAL_CALL; length++)
		if (call_ends_at(image, return_addr, length, call) && !call->target)
			return true;
	return false;
}
