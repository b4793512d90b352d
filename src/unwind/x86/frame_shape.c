#include "unwind/x86/frame_shape.h"

#define MAX_HEIGHT (1 << 30)

static int32_t moved(int32_t height, int64_t down)
{
	if (height == HEIGHT_UNKNOWN || down < -MAX_HEIGHT || down > MAX_HEIGHT)
		return HEIGHT_UNKNOWN;

	const int64_t result = height + down;

	/* Below 8 the return address itself has been popped. */
	return result < 8 || result > MAX_HEIGHT ? HEIGHT_UNKNOWN : (int32_t)result;
}

static ZydisRegister whole_register(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return ZYDIS_REGISTER_NONE;
	return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
}

static int32_t height_of(struct frame_shape shape, ZydisRegister name)
{
	if (name == ZYDIS_REGISTER_RSP)
		return shape.rsp_height;
	return name == ZYDIS_REGISTER_RBP ? shape.rbp_height : HEIGHT_UNKNOWN;
}

static int32_t height_of_memory(struct frame_shape shape, const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE)
		return HEIGHT_UNKNOWN;
	return moved(height_of(shape, operand->mem.base), -operand->mem.disp.value);
}

/* The height that an instruction gives to its first operand, which is rsp or rbp. */
static int32_t assigned_height(struct frame_shape shape, const struct instruction *instruction)
{
	const ZydisDecodedOperand *to = &instruction->operands[0],
				  *from = &instruction->operands[1];
	const bool is_constant = from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;

	switch (to->size == 64 ? instruction->decoded.mnemonic : ZYDIS_MNEMONIC_INVALID) {
	case ZYDIS_MNEMONIC_SUB:
		return is_constant ? moved(height_of(shape, to->reg.value), from->imm.value.s) : 0;
	case ZYDIS_MNEMONIC_ADD:
		return is_constant ? moved(height_of(shape, to->reg.value), -from->imm.value.s) : 0;
	case ZYDIS_MNEMONIC_LEA:
		return height_of_memory(shape, from);
	case ZYDIS_MNEMONIC_MOV:
		return height_of(shape, whole_register(from));
	default:
		return HEIGHT_UNKNOWN;
	}
}

static int16_t *saved_place(struct frame_shape *shape, ZydisRegister name)
{
	if (name == ZYDIS_REGISTER_RBP)
		return &shape->saved_rbp;
	return name == ZYDIS_REGISTER_RBX ? &shape->saved_rbx : NULL;
}

static void store(struct frame_shape *shape, ZydisRegister name, int32_t height)
{
	int16_t *saved = saved_place(shape, name);

	if (saved && *saved == REGISTER_KEPT && height != HEIGHT_UNKNOWN && height <= INT16_MAX)
		*saved = (int16_t)-height;
}

/* `loaded_from` is the height of the slot that the new value comes from, if any. */
static void overwrite(struct frame_shape *shape, ZydisRegister name, int32_t loaded_from)
{
	int16_t *saved = saved_place(shape, name);

	if (name == ZYDIS_REGISTER_RSP)
		shape->rsp_height = HEIGHT_UNKNOWN;
	if (name == ZYDIS_REGISTER_RBP)
		shape->rbp_height = HEIGHT_UNKNOWN;
	if (saved && *saved == REGISTER_KEPT)
		*saved = REGISTER_LOST;
	else if (saved && *saved == -loaded_from)
		*saved = REGISTER_KEPT;
}

static struct frame_shape after_pop(struct frame_shape shape, ZydisRegister name)
{
	const int32_t slot = shape.rsp_height;

	shape.rsp_height = moved(slot, -8);
	overwrite(&shape, name, slot);
	return shape;
}

static struct frame_shape after_other(struct frame_shape before,
				      const struct instruction *instruction)
{
	const ZydisDecodedOperand *operands = instruction->operands;
	const bool is_move = instruction->decoded.mnemonic == ZYDIS_MNEMONIC_MOV;
	struct frame_shape shape = before;

	if (is_move && operands[1].size == 64)
		store(&shape, whole_register(&operands[1]), height_of_memory(shape, &operands[0]));
	for (unsigned i = 0; i < instruction->decoded.operand_count; i++) {
		const ZydisRegister name = whole_register(&operands[i]);

		if (!(operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		overwrite(&shape, name, is_move ? height_of_memory(before, &operands[1]) : 0);
		if (i == 0 && name == ZYDIS_REGISTER_RSP)
			shape.rsp_height = assigned_height(before, instruction);
		if (i == 0 && name == ZYDIS_REGISTER_RBP)
			shape.rbp_height = assigned_height(before, instruction);
	}
	return shape;
}

struct frame_shape frame_shape_after(struct frame_shape shape,
				     const struct instruction *instruction)
{
	const ZydisRegister first = instruction->decoded.operand_count_visible
					    ? whole_register(&instruction->operands[0])
					    : ZYDIS_REGISTER_NONE;

	switch (instruction->decoded.mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
		/* A call to the next instruction only pushes its address. */
		if (instruction->target == instruction->next)
			shape.rsp_height = moved(shape.rsp_height, 8);
		return shape;
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFQ:
		shape.rsp_height = moved(shape.rsp_height, 8);
		store(&shape, first, shape.rsp_height);
		return shape;
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPFQ:
		return after_pop(shape, first);
	case ZYDIS_MNEMONIC_LEAVE:
		shape.rsp_height = shape.rbp_height;
		return after_pop(shape, ZYDIS_REGISTER_RBP);
	default:
		return after_other(shape, instruction);
	}
}

struct frame_shape frame_shape_meet(struct frame_shape a, struct frame_shape b)
{
	if (a.rsp_height != b.rsp_height)
		a.rsp_height = HEIGHT_UNKNOWN;
	if (a.rbp_height != b.rbp_height)
		a.rbp_height = HEIGHT_UNKNOWN;
	if (a.saved_rbp != b.saved_rbp)
		a.saved_rbp = REGISTER_LOST;
	if (a.saved_rbx != b.saved_rbx)
		a.saved_rbx = REGISTER_LOST;
	return a;
}

struct rule frame_shape_rule(struct frame_shape shape)
{
	const bool is_frame_pointer = shape.rbp_height == 16 && shape.saved_rbp == -16;
	const bool by_rbp = is_frame_pointer || shape.rsp_height == HEIGHT_UNKNOWN;
	const int32_t height = by_rbp ? shape.rbp_height : shape.rsp_height;

	if (height == HEIGHT_UNKNOWN)
		return (struct rule){ .kind = RULE_NONE };
	return (struct rule){ .kind = RULE_OFFSET,
			      .base_register = by_rbp ? DWARF_RBP : DWARF_RSP,
			      .offset = height,
			      .saved_rbp = shape.saved_rbp,
			      .saved_rbx = shape.saved_rbx };
}
