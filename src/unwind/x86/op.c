#include "unwind/x86/op.h"

static uint8_t number_of(ZydisRegister name)
{
	static const uint8_t numbers[] = { DWARF_RAX, DWARF_RCX, DWARF_RDX, DWARF_RBX,
					   DWARF_RSP, DWARF_RBP, DWARF_RSI, DWARF_RDI };

	if (name < ZYDIS_REGISTER_RAX || name > ZYDIS_REGISTER_R15)
		return NO_REGISTER;

	const unsigned id = name - ZYDIS_REGISTER_RAX;

	return id < COUNT_OF(numbers) ? numbers[id] : id;
}

/* NO_REGISTER unless the operand is all 64 bits of a general register. */
static uint8_t register_in(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? number_of(operand->reg.value)
							    : NO_REGISTER;
}

/* NO_REGISTER unless the operand is the memory at a register plus a constant. */
static uint8_t base_in(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
	    operand->mem.index != ZYDIS_REGISTER_NONE ||
	    operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS)
		return NO_REGISTER;
	return number_of(operand->mem.base);
}

static uint16_t clobbers_of(const struct instruction *instruction)
{
	uint32_t clobbers =
		instruction->decoded.mnemonic == ZYDIS_MNEMONIC_SYSCALL ? 1 << DWARF_RAX : 0;

	for (unsigned i = 0; i < instruction->decoded.operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			clobbers |= 1U << number_of(ZydisRegisterGetLargestEnclosing(
					    ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value));
	}
	return (uint16_t)clobbers;
}

/* Leaves the op as it is unless the base is a register. */
static void describe(struct op *op, enum op_kind kind, uint8_t reg, uint8_t base, int64_t amount)
{
	if (base == NO_REGISTER || (reg == NO_REGISTER && kind != OP_STORE) ||
	    amount != (int32_t)amount)
		return;
	op->kind = kind;
	op->reg = reg;
	op->base = base;
	op->amount = (int32_t)amount;
}

static void describe_move(struct op *op, const ZydisDecodedOperand *to,
			  const ZydisDecodedOperand *from)
{
	if (to->type == ZYDIS_OPERAND_TYPE_MEMORY)
		describe(op, OP_STORE, register_in(from), base_in(to), to->mem.disp.value);
	else if (from->type == ZYDIS_OPERAND_TYPE_MEMORY)
		describe(op, OP_LOAD, register_in(to), base_in(from), from->mem.disp.value);
	else if (from->type == ZYDIS_OPERAND_TYPE_REGISTER)
		describe(op, OP_SUM, register_in(to), register_in(from), 0);
	else
		op->amount = (int32_t)from->imm.value.s; /* for the idiom of a stack probe */
}

static bool is_at_rip(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
	       operand->mem.base == ZYDIS_REGISTER_RIP;
}

static void note_table_read(struct op *op, const ZydisDecodedOperand *operand, uint8_t entry_size)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.scale != entry_size ||
	    (entry_size == 8
		     ? operand->mem.base != ZYDIS_REGISTER_NONE
		     : operand->mem.disp.value || number_of(operand->mem.base) == NO_REGISTER))
		return;
	op->marks |= MARK_READS_TABLE;
	op->base = number_of(operand->mem.base);
	op->amount = (int32_t)operand->mem.disp.value;
}

static void describe_data(struct op *op, const struct instruction *instruction)
{
	const ZydisDecodedOperand *to = &instruction->operands[0],
				  *from = &instruction->operands[1];
	const ZydisMnemonic mnemonic = instruction->decoded.mnemonic;

	op->clobbers = clobbers_of(instruction);
	if (mnemonic == ZYDIS_MNEMONIC_MOV) {
		describe_move(op, to, from);
		note_table_read(op, from, 8);
	} else if (mnemonic == ZYDIS_MNEMONIC_MOVSXD) {
		note_table_read(op, from, 4);
	} else if (mnemonic == ZYDIS_MNEMONIC_CMP && from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		op->marks |= MARK_BOUND;
		op->amount =
			(int32_t)(to->size == 8 ? from->imm.value.u & 0xff : from->imm.value.u);
	} else if (mnemonic == ZYDIS_MNEMONIC_LEA && is_at_rip(from)) {
		op->marks |= MARK_DIRECT;
		op->amount = (int32_t)from->mem.disp.value;
	} else if (mnemonic == ZYDIS_MNEMONIC_LEA) {
		describe(op, OP_SUM, register_in(to), base_in(from), from->mem.disp.value);
	} else if (mnemonic == ZYDIS_MNEMONIC_CMP) {
		describe(op, OP_COMPARE, register_in(to), register_in(from), 0);
	} else if (mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) {
		if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
			describe(op, OP_SUM, register_in(to), register_in(to),
				 mnemonic == ZYDIS_MNEMONIC_ADD ? from->imm.value.s
								: -from->imm.value.s);
		else if (mnemonic == ZYDIS_MNEMONIC_SUB && register_in(to) == DWARF_RSP)
			op->base = register_in(from); /* for the idiom of a stack probe */
	}
}

static enum op_kind kind_of(const ZydisDecodedInstruction *decoded)
{
	const bool is_whole_word = decoded->operand_width == 64;

	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
	case ZYDIS_MNEMONIC_PAUSE:
		return OP_FILLER;
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFQ:
		return is_whole_word ? OP_PUSH : OP_OTHER;
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPFQ:
		return is_whole_word ? OP_POP : OP_OTHER;
	case ZYDIS_MNEMONIC_LEAVE:
		return is_whole_word ? OP_LEAVE : OP_INVALID;
	case ZYDIS_MNEMONIC_CALL:
		return OP_CALL;
	case ZYDIS_MNEMONIC_JMP:
		return OP_JUMP;
	case ZYDIS_MNEMONIC_JNZ:
		return OP_BRANCH_IF_UNEQUAL;
	case ZYDIS_MNEMONIC_RET:
		return OP_RETURN;
	case ZYDIS_MNEMONIC_XEND:
	case ZYDIS_MNEMONIC_XABORT:
		return OP_OTHER;
	default:
		return decoded->meta.category == ZYDIS_CATEGORY_COND_BR ? OP_BRANCH : OP_OTHER;
	}
}

struct op op_of(const struct instruction *instruction)
{
	const ZydisDecodedInstruction *decoded = &instruction->decoded;
	struct op op = { .address = instruction->address,
			 .target = NO_OP,
			 .length = decoded->length,
			 .kind = kind_of(decoded),
			 .reg = NO_REGISTER,
			 .base = NO_REGISTER };

	if (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
	    (decoded->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED))
		op.kind = OP_INVALID;
	if (instruction_is_trap(instruction))
		op.kind = OP_TRAP;
	if (decoded->attributes & ZYDIS_ATTRIB_HAS_LOCK)
		op.marks |= MARK_LOCKED;
	if (op.kind == OP_OTHER) {
		describe_data(&op, instruction);
	} else if (instruction->target) {
		op.marks |= MARK_DIRECT |
			    (decoded->mnemonic == ZYDIS_MNEMONIC_JNBE ? MARK_IF_ABOVE : 0);
		op.amount = (int32_t)(instruction->target - instruction->next);
	} else if (decoded->operand_count_visible) {
		const ZydisDecodedOperand *operand = &instruction->operands[0];

		op.reg = register_in(operand);
		if (op.kind == OP_JUMP && (is_at_rip(operand) || base_in(operand) != NO_REGISTER))
			op.marks |= MARK_BY_POINTER;
		else if (op.kind == OP_JUMP)
			note_table_read(&op, operand, 8);
	}
	return op;
}
