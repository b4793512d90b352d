#include "unwind/x86/roots.h"

#include <string.h>

#include "base/cursor.h"
#include "unwind/x86/instruction.h"

#define MAX_ENDING_INSTRUCTIONS 12
#define MAX_START_UP_INSTRUCTIONS 40
#define MAX_ENTRY_CODE_SIZE 64
#define CLEAR_RBP "\x31\xed"
#define EXIT_THREAD 60

static bool has_register(const ZydisDecodedOperand *operand, ZydisRegister wanted)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) ==
		       wanted;
}

static bool is_move_to(const struct instruction *instruction, ZydisRegister target)
{
	return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_MOV &&
	       has_register(&instruction->operands[0], target);
}

static bool builds_frame(const struct instruction *instruction)
{
	return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_PUSH ||
	       (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_SUB &&
		has_register(&instruction->operands[0], ZYDIS_REGISTER_RSP));
}

/* Whether the code runs straight to a trap, or to the system call that ends a thread. */
static bool runs_to_its_end(struct image *image, uint64_t address)
{
	struct instruction next;
	uint64_t system_call = 0;

	for (int i = 0; i < MAX_ENDING_INSTRUCTIONS && instruction_decode(image, address, &next);
	     i++, address = next.next) {
		const ZydisMnemonic mnemonic = next.decoded.mnemonic;

		if (mnemonic == ZYDIS_MNEMONIC_HLT || mnemonic == ZYDIS_MNEMONIC_UD2 ||
		    (mnemonic == ZYDIS_MNEMONIC_SYSCALL && system_call == EXIT_THREAD))
			return true;
		if (!instruction_falls_through(&next) || builds_frame(&next))
			return false;
		if (is_move_to(&next, ZYDIS_REGISTER_RAX) &&
		    next.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
			system_call = next.operands[1].imm.value.u;
	}
	return false;
}

bool root_ends_coroutine(struct image *image, uint64_t address)
{
	return runs_to_its_end(image, address);
}

bool root_starts_thread(struct image *image, uint64_t call_site, uint64_t return_addr)
{
	uint8_t before[8];

	return image_read(image, call_site - sizeof(before), before, sizeof(before)) ==
		       sizeof(before) &&
	       memmem(before, sizeof(before), CLEAR_RBP, strlen(CLEAR_RBP)) &&
	       runs_to_its_end(image, return_addr);
}

/* What a pointer holds once the binary is loaded. Some linkers leave that to a relocation. */
static uint64_t read_pointer(struct image *image, uint64_t place)
{
	struct image_section section;
	uint64_t stored = 0;

	image_read(image, place, &stored, sizeof(stored));
	if (stored || !image_section(image, ".rela.dyn", &section))
		return stored;
	for (struct cursor table = cursor_over(section.bytes, section.size);
	     table.left >= sizeof(Elf64_Rela);) {
		const uint64_t address = cursor_u64(&table), type = cursor_u64(&table);
		const uint64_t addend = cursor_u64(&table);

		if (address == place && type == R_X86_64_RELATIVE)
			return addend;
	}
	return 0;
}

/* The constant that an instruction puts in rdi, or 0. */
static uint64_t first_argument(struct image *image, const struct instruction *instruction)
{
	const ZydisDecodedOperand *source = &instruction->operands[1];

	if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return source->imm.value.u;
	if (source->type != ZYDIS_OPERAND_TYPE_MEMORY || source->mem.base != ZYDIS_REGISTER_RIP)
		return 0;

	const uint64_t place = instruction->next + source->mem.disp.value;

	return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_LEA ? place
								   : read_pointer(image, place);
}

static uint64_t find_main(struct image *image)
{
	uint64_t address = image_entry(image), argument = 0;
	bool has_cleared_rbp = false, has_called = false;
	struct instruction next;

	for (int i = 0; i < MAX_START_UP_INSTRUCTIONS && instruction_decode(image, address, &next);
	     i++) {
		const ZydisMnemonic mnemonic = next.decoded.mnemonic;

		address = next.next;
		has_cleared_rbp |= mnemonic == ZYDIS_MNEMONIC_XOR &&
				   has_register(&next.operands[0], ZYDIS_REGISTER_RBP);
		if ((mnemonic == ZYDIS_MNEMONIC_MOV || mnemonic == ZYDIS_MNEMONIC_LEA) &&
		    has_register(&next.operands[0], ZYDIS_REGISTER_RDI))
			argument = first_argument(image, &next);
		/* A library's entry point is any code at all. */
		if (i && !has_cleared_rbp)
			return 0;
		if (!instruction_is_call(&next) && instruction_falls_through(&next))
			continue;
		/* musl's entry first calls a function in C, which passes `main` on. */
		if (argument || has_called || !next.target)
			return image_has_code_at(image, argument) ? argument : 0;
		has_called = true;
		address = next.target;
	}
	return 0;
}

/* Whether the entry point runs straight on to the instruction around an address. */
static bool is_in_entry_code(struct image *image, uint64_t address)
{
	struct instruction next;

	for (uint64_t at = image_entry(image);
	     address - at < MAX_ENTRY_CODE_SIZE && instruction_decode(image, at, &next);
	     at = next.next)
		if (address < next.next || instruction_is_call(&next) ||
		    !instruction_falls_through(&next))
			return address < next.next;
	return false;
}

const char *root_name_start_up(struct image *image, uint64_t address, uint64_t *start)
{
	const uint64_t main_address = image_is_x86_64(image) ? find_main(image) : 0;

	if (main_address && (*start == image_entry(image) || is_in_entry_code(image, address))) {
		*start = image_entry(image);
		return "_start";
	}
	return main_address && *start == main_address ? "main" : NULL;
}
