/* What a function's instructions have done to its frame so far, on every path that leads here. */
#pragma once

#include "unwind/x86/op.h"

/* What a value is known to count from. */
enum value_base {
	BASE_UNKNOWN,
	BASE_CFA,
	BASE_CALLERS_RBP,
	BASE_CALLERS_RBX,
	/* Plus an op's index: what that op left in rsp, as by aligning it or by alloca. */
	BASE_MOVED_RSP,
};

struct value {
	uint32_t base;
	int32_t offset;
};

/* It has no padding, so it can be compared as bytes. */
struct frame_shape {
	struct value registers[GENERAL_REGISTERS];
	struct value rbp_slot, rbx_slot; /* where the caller's values are saved */
	struct value copy_slot, copy;	 /* where a realigned frame keeps the old rsp, and that */
	uint32_t has_popped_return;	 /* the return address has left its slot */
};

/* At a function's first instruction. */
struct frame_shape frame_shape_at_entry(void);

/* What a rule says of the frame. False if it says nothing that a shape can hold. */
bool frame_shape_of_rule(const struct rule *rule, struct frame_shape *shape);

/* Runs an op, whose index is `index`. A call is taken to return. */
void frame_shape_apply(struct frame_shape *shape, const struct op *op, uint32_t index);

/* Takes in that an OP_COMPARE has found its registers equal. */
void frame_shape_equate(struct frame_shape *shape, const struct op *compare);

/* Keeps what holds in both. Returns whether the shape has changed. */
bool frame_shape_meet(struct frame_shape *shape, const struct frame_shape *other);

/* Whether rbp points at the caller's saved rbp. */
bool frame_shape_has_pointer(const struct frame_shape *shape);

/* Keeps only what lasts through a function's body: the frame and its saved registers. */
void frame_shape_keep_frame(struct frame_shape *shape);

/* RULE_NONE if nothing leads to the CFA. */
struct rule frame_shape_rule(const struct frame_shape *shape);

/* Whether the rule gives the true CFA in this shape. */
bool frame_shape_bears_out(const struct frame_shape *shape, const struct rule *rule);

#define HEIGHT_UNKNOWN INT32_MIN
#define ENTRY_HEIGHT 8

/* How far rsp is below the CFA. */
static inline int32_t frame_shape_height(const struct frame_shape *shape)
{
	const struct value rsp = shape->registers[DWARF_RSP];

	return rsp.base == BASE_CFA ? -rsp.offset : HEIGHT_UNKNOWN;
}
