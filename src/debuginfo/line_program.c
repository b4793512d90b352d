#include "debuginfo/line_program.h"

#include <dwarf.h>
#include <string.h>

/* As an address's highest byte, it puts that above user code and below the kernel's. */
#define NOWHERE 0xfe

struct line_program {
	struct cursor code;
	const uint8_t *operand_counts; /* of the standard opcodes, from 1 */
	uint8_t first_special_opcode;
};

/* A damaged header gives no code. */
static struct line_program read_header(struct cursor section)
{
	const uint32_t short_length = cursor_u32(&section);
	const bool is_wide = short_length == UINT32_MAX;
	struct cursor unit = cursor_slice(&section, is_wide ? cursor_u64(&section) : short_length);
	const uint16_t version = cursor_u16(&unit);

	cursor_take(&unit, version >= 5 ? 2 : 0); /* the sizes of addresses and segments */

	struct cursor header = cursor_slice(&unit, cursor_uint(&unit, is_wide ? 8 : 4));

	cursor_take(&header, version >= 4 ? 5 : 4); /* how special opcodes advance */

	const uint8_t first_special_opcode = cursor_u8(&header);
	const uint8_t *operand_counts = cursor_take(&header, first_special_opcode - 1);

	if (header.failed)
		return (struct line_program){ 0 };
	return (struct line_program){ unit, operand_counts, first_special_opcode };
}

static void hide_if_discarded(struct cursor instruction, uint64_t code_start)
{
	if (cursor_u8(&instruction) != DW_LNE_set_address ||
	    (instruction.left != sizeof(uint32_t) && instruction.left != sizeof(uint64_t)))
		return;

	uint8_t *highest_byte = (uint8_t *)instruction.at + instruction.left - 1;

	if (cursor_uint(&instruction, instruction.left) < code_start)
		*highest_byte = NOWHERE;
}

/* Takes an extended instruction, whose first byte has been read. */
static void mend_extended(struct line_program *program, uint64_t code_start)
{
	struct cursor *code = &program->code;
	uint8_t *const start = (uint8_t *)code->at - 1;
	struct cursor instruction = cursor_slice(code, cursor_uleb(code));
	/* It sets a flag that nobody here reads. */
	const uint8_t filler = DW_LNS_set_basic_block;

	if (code->failed)
		return;
	hide_if_discarded(instruction, code_start);
	if (filler >= program->first_special_opcode)
		return;

	uint8_t *const body = (uint8_t *)instruction.at;
	const size_t size = instruction.left;
	const uint8_t opcode = cursor_u8(&instruction);

	if (opcode < DW_LNE_end_sequence || opcode > DW_LNE_set_discriminator) {
		memset(start, filler, code->at - start);
	} else if (size <= INT8_MAX) {
		memset(start, filler, body - start);
		body[-2] = 0;
		body[-1] = size;
	}
}

void line_program_mend(struct dwarf_file *file, uint64_t offset, uint64_t code_start)
{
	struct line_program program = read_header(dwarf_file_cursor(file, DWARF_LINE, offset));
	struct cursor *code = &program.code;

	while (code->left) {
		const uint8_t opcode = cursor_u8(code);

		if (opcode >= program.first_special_opcode)
			continue;
		if (!opcode)
			mend_extended(&program, code_start);
		else if (opcode == DW_LNS_fixed_advance_pc)
			cursor_take(code, sizeof(uint16_t));
		else
			for (uint8_t left = program.operand_counts[opcode - 1]; left; left--)
				cursor_uleb(code);
	}
}
