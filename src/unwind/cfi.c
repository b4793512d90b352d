#include "unwind/cfi.h"

#include <dwarf.h>

#include "unwind/cfi_expression.h"

enum place_kind {
	PLACE_KEPT,
	PLACE_UNDEFINED,
	PLACE_BY_CFA,
	PLACE_BY_RBP,
	PLACE_REGISTER,
	PLACE_OTHER,
};

/* Where the caller's value of a register is. */
struct place {
	enum place_kind kind;
	int64_t value;
};

enum tracked_register {
	TRACKED_RAX,
	TRACKED_RBX,
	TRACKED_RBP,
	TRACKED_RSP,
	TRACKED_RIP,
	UNTRACKED,
	TRACKED_COUNT
};

struct row_state {
	struct rule cfa;
	int64_t register_offset; /* kept while an expression gives the CFA */
	struct place places[TRACKED_COUNT];
};

struct machine {
	const struct fde *fde;
	struct rule_rows *rows;
	uint64_t address;
	bool keeps_frame_pointer, saves_rax;
	struct row_state state, initial;
	size_t remembered_count;
	struct row_state remembered[8];
};

static enum tracked_register tracked(uint64_t number)
{
	switch (number) {
	case DWARF_RAX:
		return TRACKED_RAX;
	case DWARF_RBX:
		return TRACKED_RBX;
	case DWARF_RBP:
		return TRACKED_RBP;
	case DWARF_RSP:
		return TRACKED_RSP;
	case DWARF_RIP:
		return TRACKED_RIP;
	default:
		return UNTRACKED;
	}
}

static int16_t reduce_place(struct place place, uint16_t by_rbp_flag, struct rule *rule)
{
	const bool fits = place.value > INT16_MIN && place.value <= INT16_MAX;

	if (place.kind == PLACE_KEPT)
		return REGISTER_KEPT;
	if (place.kind == PLACE_BY_CFA && fits && place.value)
		return (int16_t)place.value;
	if (place.kind != PLACE_BY_RBP || !fits)
		return REGISTER_LOST;
	rule->flags |= by_rbp_flag;
	return (int16_t)place.value;
}

static struct rule reduce(const struct row_state *state)
{
	const struct place return_addr = state->places[TRACKED_RIP],
			   rsp = state->places[TRACKED_RSP];
	const struct rule unsupported = { .kind = RULE_UNSUPPORTED };
	struct rule rule = state->cfa;

	if (return_addr.kind == PLACE_UNDEFINED)
		return (struct rule){ .kind = RULE_ROOT };
	/* Only code that switches stacks, such as longjmp, gives rsp a place of its own. */
	if (rule.kind == RULE_UNSUPPORTED || rsp.kind != PLACE_KEPT)
		return unsupported;
	if (return_addr.kind == PLACE_REGISTER && return_addr.value < GENERAL_REGISTERS &&
	    return_addr.value >= 0 && !(rule.flags & RULE_HAS_INDEX)) {
		rule.flags |= RULE_RETURN_IN_REGISTER;
		rule.extra_register = return_addr.value;
	} else if (return_addr.kind != PLACE_BY_CFA || return_addr.value != -8) {
		return unsupported;
	}
	rule.origin = ORIGIN_UNWIND_DATA;
	rule.saved_rbp = reduce_place(state->places[TRACKED_RBP], RULE_RBP_BY_RBP, &rule);
	rule.saved_rbx = reduce_place(state->places[TRACKED_RBX], RULE_RBX_BY_RBP, &rule);
	return rule;
}

static void advance(struct machine *machine, uint64_t distance)
{
	const uint64_t end =
		machine->address + MIN(distance, machine->fde->range.end - machine->address);
	const struct rule rule = reduce(&machine->state);

	machine->saves_rax |= machine->state.places[TRACKED_RAX].kind == PLACE_BY_CFA;
	machine->keeps_frame_pointer |= rule_uses_frame_pointer(&rule);
	rule_rows_add(machine->rows, (struct address_range){ machine->address, end }, &rule);
	machine->address = end;
}

static void define_cfa(struct row_state *state, uint64_t number, int64_t offset)
{
	state->register_offset = offset;
	state->cfa = (struct rule){ .kind = RULE_OFFSET,
				    .base_register = number,
				    .offset = (int32_t)offset };
	if (number >= GENERAL_REGISTERS || state->cfa.offset != offset)
		state->cfa.kind = RULE_UNSUPPORTED;
}

static int64_t scaled(const struct machine *machine, uint64_t factor)
{
	return (int64_t)(factor * (uint64_t)machine->fde->data_alignment);
}

static struct cursor take_expression(struct cursor *code)
{
	return cursor_slice(code, cursor_uleb(code));
}

static bool run_cfa_instruction(struct machine *machine, uint8_t opcode, struct cursor *code)
{
	struct row_state *state = &machine->state;
	uint64_t number = state->cfa.kind == RULE_OFFSET ? state->cfa.base_register : DWARF_RIP;

	switch (opcode) {
	case DW_CFA_def_cfa:
		number = cursor_uleb(code);
		__attribute__((fallthrough));
	case DW_CFA_def_cfa_offset:
		define_cfa(state, number, (int64_t)cursor_uleb(code));
		return true;
	case DW_CFA_def_cfa_sf:
		number = cursor_uleb(code);
		__attribute__((fallthrough));
	case DW_CFA_def_cfa_offset_sf:
		define_cfa(state, number, scaled(machine, cursor_sleb(code)));
		return true;
	case DW_CFA_def_cfa_register:
		define_cfa(state, cursor_uleb(code), state->register_offset);
		return true;
	case DW_CFA_def_cfa_expression:
		cfi_reduce_cfa(take_expression(code), &state->cfa);
		return true;
	default:
		return false;
	}
}

static bool run_register_instruction(struct machine *machine, uint8_t opcode, struct cursor *code)
{
	const enum tracked_register which = tracked(cursor_uleb(code));
	struct place *place = &machine->state.places[which];

	switch (opcode) {
	case DW_CFA_offset_extended:
		*place = (struct place){ PLACE_BY_CFA, scaled(machine, cursor_uleb(code)) };
		return true;
	case DW_CFA_offset_extended_sf:
		*place = (struct place){ PLACE_BY_CFA, scaled(machine, cursor_sleb(code)) };
		return true;
	case DW_CFA_GNU_negative_offset_extended:
		*place = (struct place){ PLACE_BY_CFA, scaled(machine, -cursor_uleb(code)) };
		return true;
	case DW_CFA_restore_extended:
		*place = machine->initial.places[which];
		return true;
	case DW_CFA_undefined:
		*place = (struct place){ PLACE_UNDEFINED };
		return true;
	case DW_CFA_same_value:
		*place = (struct place){ PLACE_KEPT };
		return true;
	case DW_CFA_register:
		*place = (struct place){ PLACE_REGISTER, (int64_t)cursor_uleb(code) };
		return true;
	case DW_CFA_expression:
		place->kind = cfi_reduce_save_address(take_expression(code), &place->value)
				      ? PLACE_BY_RBP
				      : PLACE_OTHER;
		return true;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		place->kind =
			cursor_uleb(code) == 0 && which == TRACKED_RSP ? PLACE_KEPT : PLACE_OTHER;
		return true;
	case DW_CFA_val_expression:
		take_expression(code);
		place->kind = PLACE_OTHER;
		return true;
	default:
		return false;
	}
}

static bool run_instruction(struct machine *machine, struct cursor *code)
{
	const uint8_t opcode = cursor_u8(code), operand = opcode & 0x3f;
	const uint64_t alignment = machine->fde->code_alignment;

	switch (opcode & 0xc0 ?: opcode) {
	case DW_CFA_nop:
		return true;
	case DW_CFA_GNU_args_size:
		cursor_uleb(code);
		return true;
	case DW_CFA_advance_loc:
		advance(machine, operand * alignment);
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		advance(machine,
			cursor_uint(code, 1U << (opcode - DW_CFA_advance_loc1)) * alignment);
		return true;
	case DW_CFA_offset:
		machine->state.places[tracked(operand)] =
			(struct place){ PLACE_BY_CFA, scaled(machine, cursor_uleb(code)) };
		return true;
	case DW_CFA_restore:
		machine->state.places[tracked(operand)] = machine->initial.places[tracked(operand)];
		return true;
	case DW_CFA_remember_state:
		if (machine->remembered_count == COUNT_OF(machine->remembered))
			return false;
		machine->remembered[machine->remembered_count++] = machine->state;
		return true;
	case DW_CFA_restore_state:
		if (!machine->remembered_count)
			return false;
		machine->state = machine->remembered[--machine->remembered_count];
		return true;
	default:
		return run_cfa_instruction(machine, opcode, code) ||
		       run_register_instruction(machine, opcode, code);
	}
}

static bool run(struct machine *machine, struct cursor code)
{
	while (code.left)
		if (!run_instruction(machine, &code))
			return false;
	return !code.failed;
}

bool cfi_add_rows(const struct fde *fde, struct rule_rows *rows)
{
	const size_t first_row = rows->rows.count;
	struct machine machine = { .fde = fde,
				   .rows = rows,
				   .address = fde->range.start,
				   .state.cfa.kind = RULE_UNSUPPORTED };

	/* The kernel fixes a signal frame's layout, so its many expressions say nothing new. */
	if (fde->is_signal_frame) {
		rule_rows_add(rows, fde->range,
			      &(struct rule){ .kind = RULE_SIGNAL, .flags = RULE_NOT_CALLED });
		return false;
	}

	bool is_sound = run(&machine, fde->initial_instructions);

	machine.initial = machine.state;
	is_sound = is_sound && run(&machine, fde->instructions);
	if (!is_sound)
		machine.state = (struct row_state){ .cfa.kind = RULE_UNSUPPORTED };
	advance(&machine, UINT64_MAX);
	if (machine.keeps_frame_pointer)
		rule_rows_add_flags(rows, first_row, RULE_KEEPS_FP);
	return machine.saves_rax;
}
