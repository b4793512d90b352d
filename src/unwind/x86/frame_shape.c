#include "unwind/x86/frame_shape.h"

#define MAX_OFFSET (1 << 30)
#define CALL_CLOBBERS 0x0f37 /* rax, rdx, rcx, rsi, rdi, and r8 to r11 */
#define UNKNOWN ((struct value){ BASE_UNKNOWN })

static bool is_same(struct value a, struct value b)
{
	return a.base == b.base && a.offset == b.offset;
}

static bool is_on_stack(struct value value)
{
	return value.base == BASE_CFA || value.base >= BASE_MOVED_RSP;
}

static struct value plus(struct value value, int64_t amount)
{
	const int64_t offset = value.offset + amount;

	if (amount && (!is_on_stack(value) || offset < -MAX_OFFSET || offset > MAX_OFFSET))
		return UNKNOWN;
	return (struct value){ value.base, (int32_t)offset };
}

static struct value value_of(const struct frame_shape *shape, unsigned number)
{
	return number < GENERAL_REGISTERS ? shape->registers[number] : UNKNOWN;
}

struct frame_shape frame_shape_at_entry(void)
{
	return (struct frame_shape){ .registers = { [DWARF_RSP] = { BASE_CFA, -ENTRY_HEIGHT },
						    [DWARF_RBP] = { BASE_CALLERS_RBP },
						    [DWARF_RBX] = { BASE_CALLERS_RBX } } };
}

static void place_saved(struct value *reg, struct value *slot, int16_t saved)
{
	if (saved != REGISTER_KEPT)
		*reg = UNKNOWN;
	if (saved != REGISTER_KEPT && saved != REGISTER_LOST)
		*slot = (struct value){ BASE_CFA, saved };
}

bool frame_shape_of_rule(const struct rule *rule, struct frame_shape *shape)
{
	if (rule->kind != RULE_OFFSET || rule->addend || (rule->flags & ~RULE_KEEPS_FP) ||
	    rule->offset < ENTRY_HEIGHT || rule->offset > MAX_OFFSET)
		return false;
	*shape = frame_shape_at_entry();
	place_saved(&shape->registers[DWARF_RBP], &shape->rbp_slot, rule->saved_rbp);
	place_saved(&shape->registers[DWARF_RBX], &shape->rbx_slot, rule->saved_rbx);
	shape->registers[DWARF_RSP] = UNKNOWN;
	shape->registers[rule->base_register] = (struct value){ BASE_CFA, -rule->offset };
	return true;
}

static void store(struct frame_shape *shape, struct value address, struct value value)
{
	struct value *slots[] = { &shape->rbp_slot, &shape->rbx_slot, &shape->copy_slot };

	if (!is_on_stack(address))
		return;
	for (size_t i = 0; i < COUNT_OF(slots); i++)
		if (is_same(*slots[i], address))
			*slots[i] = UNKNOWN;
	if (value.base == BASE_CALLERS_RBP && !shape->rbp_slot.base)
		shape->rbp_slot = address;
	if (value.base == BASE_CALLERS_RBX && !shape->rbx_slot.base)
		shape->rbx_slot = address;
	/* In a frame that is not realigned, such a value is only a pointer to some local. */
	if (value.base == BASE_CFA && address.base != BASE_CFA && !shape->copy_slot.base) {
		shape->copy_slot = address;
		shape->copy = value;
	}
}

/* A register that is loaded from its slot is restored, and the slot free for other use. */
static struct value load(struct frame_shape *shape, struct value address, unsigned into)
{
	if (!is_on_stack(address))
		return UNKNOWN;
	if (into == DWARF_RBP && is_same(address, shape->rbp_slot)) {
		shape->rbp_slot = UNKNOWN;
		return (struct value){ BASE_CALLERS_RBP };
	}
	if (into == DWARF_RBX && is_same(address, shape->rbx_slot)) {
		shape->rbx_slot = UNKNOWN;
		return (struct value){ BASE_CALLERS_RBX };
	}
	return is_same(address, shape->copy_slot) ? shape->copy : UNKNOWN;
}

/* In a loop, the op that moves rsp makes a new base each time. */
static void forget_base(struct frame_shape *shape, uint32_t base)
{
	struct value *slots[] = { &shape->rbp_slot, &shape->rbx_slot, &shape->copy_slot };

	for (size_t i = 0; i < GENERAL_REGISTERS; i++)
		if (shape->registers[i].base == base)
			shape->registers[i] = UNKNOWN;
	for (size_t i = 0; i < COUNT_OF(slots); i++)
		if (slots[i]->base == base)
			*slots[i] = UNKNOWN;
}

static void set_rsp(struct frame_shape *shape, struct value rsp, uint32_t index)
{
	struct value *slots[] = { &shape->rbp_slot, &shape->rbx_slot, &shape->copy_slot };
	const struct value old = shape->registers[DWARF_RSP];

	if (!is_on_stack(rsp)) {
		rsp = (struct value){ BASE_MOVED_RSP + index };
		forget_base(shape, rsp.base);
	}
	/* What rsp rises past is given up. */
	for (size_t i = 0; i < COUNT_OF(slots); i++)
		if (slots[i]->base == rsp.base && slots[i]->offset < rsp.offset &&
		    (old.base != rsp.base || slots[i]->offset >= old.offset))
			*slots[i] = UNKNOWN;
	shape->has_popped_return |= rsp.base == BASE_CFA && rsp.offset > -ENTRY_HEIGHT;
	shape->registers[DWARF_RSP] = rsp;
}

static void set(struct frame_shape *shape, unsigned number, struct value value, uint32_t index)
{
	if (number == DWARF_RSP)
		set_rsp(shape, value, index);
	else if (number < GENERAL_REGISTERS)
		shape->registers[number] = value;
}

static void clobber(struct frame_shape *shape, unsigned registers, uint32_t index)
{
	for (; registers; registers &= registers - 1)
		set(shape, __builtin_ctz(registers), UNKNOWN, index);
}

static void pop(struct frame_shape *shape, unsigned into, uint32_t index)
{
	const struct value rsp = shape->registers[DWARF_RSP], value = load(shape, rsp, into);

	set_rsp(shape, plus(rsp, 8), index);
	set(shape, into, value, index);
}

/* Assembly whose only way back is a scratch register calls only helpers that leave it alone. */
static void call(struct frame_shape *shape, uint32_t index)
{
	const struct rule rule = frame_shape_rule(shape);

	clobber(shape, CALL_CLOBBERS & ~(rule.kind == RULE_OFFSET ? 1U << rule.base_register : 0),
		index);
}

void frame_shape_apply(struct frame_shape *shape, const struct op *op, uint32_t index)
{
	const struct value address = plus(value_of(shape, op->base), op->amount);
	const struct value value = value_of(shape, op->reg);

	switch (op->kind) {
	case OP_PUSH:
	case OP_PUSH_AND_JUMP:
		set_rsp(shape, plus(shape->registers[DWARF_RSP], -8), index);
		store(shape, shape->registers[DWARF_RSP], value);
		break;
	case OP_POP:
	case OP_POP_AND_JUMP:
		pop(shape, op->reg, index);
		break;
	case OP_LEAVE:
		set_rsp(shape, shape->registers[DWARF_RBP], index);
		pop(shape, DWARF_RBP, index);
		break;
	case OP_SUM:
		set(shape, op->reg, address, index);
		break;
	case OP_LOAD:
		set(shape, op->reg, load(shape, address, op->reg), index);
		break;
	case OP_STORE:
		store(shape, address, value);
		break;
	case OP_CALL:
		call(shape, index);
		break;
	default:
		clobber(shape, op->clobbers, index);
	}
}

/* A loop of stack probes ends when rsp has come down to a register that was set before it. */
void frame_shape_equate(struct frame_shape *shape, const struct op *compare)
{
	const unsigned other = compare->reg == DWARF_RSP ? compare->base : compare->reg;

	if ((compare->reg == DWARF_RSP || compare->base == DWARF_RSP) &&
	    is_on_stack(shape->registers[other]))
		shape->registers[DWARF_RSP] = shape->registers[other];
}

static bool meet(struct value *value, struct value other)
{
	if (!value->base || is_same(*value, other))
		return false;
	*value = UNKNOWN;
	return true;
}

bool frame_shape_meet(struct frame_shape *shape, const struct frame_shape *other)
{
	bool has_changed = other->has_popped_return > shape->has_popped_return;

	shape->has_popped_return |= other->has_popped_return;
	for (size_t i = 0; i < GENERAL_REGISTERS; i++)
		has_changed |= meet(&shape->registers[i], other->registers[i]);
	has_changed |= meet(&shape->rbp_slot, other->rbp_slot);
	has_changed |= meet(&shape->rbx_slot, other->rbx_slot);
	has_changed |= meet(&shape->copy_slot,
			    is_same(shape->copy, other->copy) ? other->copy_slot : UNKNOWN);
	return has_changed;
}

bool frame_shape_has_pointer(const struct frame_shape *shape)
{
	return shape->rbp_slot.base && is_same(shape->rbp_slot, shape->registers[DWARF_RBP]);
}

void frame_shape_keep_frame(struct frame_shape *shape)
{
	const struct rule rule = frame_shape_rule(shape);

	for (unsigned i = 0; i < GENERAL_REGISTERS; i++)
		if (i != DWARF_RSP && i != rule.base_register && is_on_stack(shape->registers[i]) &&
		    !(i == DWARF_RBP && frame_shape_has_pointer(shape)))
			shape->registers[i] = UNKNOWN;
}

static bool locate_by_register(const struct frame_shape *shape, unsigned number, struct rule *rule)
{
	const struct value value = shape->registers[number];

	*rule = (struct rule){ .kind = RULE_OFFSET,
			       .base_register = number,
			       .offset = -value.offset };
	return value.base == BASE_CFA;
}

static bool locate_by_copy(const struct frame_shape *shape, unsigned number, struct rule *rule)
{
	const struct value value = shape->registers[number];

	*rule = (struct rule){ .kind = RULE_LOAD,
			       .base_register = number,
			       .offset = (int32_t)((int64_t)shape->copy_slot.offset - value.offset),
			       .addend = (int16_t)-shape->copy.offset };
	return value.base && value.base == shape->copy_slot.base &&
	       rule->addend == -shape->copy.offset;
}

/* The walker knows rsp, rbp and rbx in every frame, and so those come first. */
static bool locate_cfa(const struct frame_shape *shape, struct rule *rule)
{
	if ((frame_shape_has_pointer(shape) && locate_by_register(shape, DWARF_RBP, rule)) ||
	    locate_by_register(shape, DWARF_RSP, rule) ||
	    locate_by_register(shape, DWARF_RBP, rule) ||
	    (frame_shape_has_pointer(shape) && locate_by_copy(shape, DWARF_RBP, rule)) ||
	    locate_by_copy(shape, DWARF_RSP, rule) || locate_by_register(shape, DWARF_RBX, rule))
		return true;
	for (unsigned number = GENERAL_REGISTERS; number-- > 0;)
		if (locate_by_register(shape, number, rule))
			return true;
	return false;
}

static int16_t locate_saved(const struct frame_shape *shape, struct value slot, bool is_kept,
			    uint16_t by_rbp_flag, struct rule *rule)
{
	const struct value rbp = shape->registers[DWARF_RBP];
	const bool is_by_rbp = slot.base >= BASE_MOVED_RSP && slot.base == rbp.base;
	const int64_t offset = (int64_t)slot.offset - (is_by_rbp ? rbp.offset : 0);

	if (offset <= INT16_MIN || offset > INT16_MAX ||
	    !(is_by_rbp || (slot.base == BASE_CFA && offset)))
		return is_kept ? REGISTER_KEPT : REGISTER_LOST;
	rule->flags |= is_by_rbp ? by_rbp_flag : 0;
	return (int16_t)offset;
}

struct rule frame_shape_rule(const struct frame_shape *shape)
{
	struct rule rule;

	if (shape->has_popped_return || !locate_cfa(shape, &rule))
		return (struct rule){ .kind = RULE_NONE };
	rule.origin = ORIGIN_ANALYSIS;
	rule.saved_rbp = locate_saved(shape, shape->rbp_slot,
				      shape->registers[DWARF_RBP].base == BASE_CALLERS_RBP,
				      RULE_RBP_BY_RBP, &rule);
	rule.saved_rbx = locate_saved(shape, shape->rbx_slot,
				      shape->registers[DWARF_RBX].base == BASE_CALLERS_RBX,
				      RULE_RBX_BY_RBP, &rule);
	return rule;
}

bool frame_shape_bears_out(const struct frame_shape *shape, const struct rule *rule)
{
	const struct value located = plus(value_of(shape, rule->base_register), rule->offset);

	if (rule->kind == RULE_LOAD)
		return located.base && is_same(located, shape->copy_slot) &&
		       shape->copy.offset == -rule->addend;
	return rule->kind == RULE_OFFSET && is_same(located, (struct value){ BASE_CFA });
}
