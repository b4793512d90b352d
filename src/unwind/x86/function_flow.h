/*
 * Follows every path from one op of a listing, and finds the frame's shape along them. Each trace
 * is a trial: it starts from an assumed shape, and is then kept or undone.
 */
#pragma once

#include "base/table.h"
#include "unwind/rule_table.h"
#include "unwind/x86/frame_shape.h"
#include "unwind/x86/listing.h"

enum point_state {
	POINT_UNREACHED,
	POINT_ON_TRIAL,
	POINT_KEPT,
};

/* What is known just before an op. */
struct flow_point {
	uint32_t shape;	   /* an index in `shapes` at labels, calls and indirect jumps; else 0 */
	uint32_t rule;	   /* an index in `rules` */
	uint32_t function; /* the op at which its function starts */
	int32_t height;
	uint8_t state;
	bool is_pending;
};

/* What a trace has found for and against its assumption. */
struct trace {
	bool is_confirmed; /* it returns with the frame gone, or agrees with code that is known */
	bool is_refuted;   /* it does the opposite, or runs into something that is no code */
	bool has_strayed;  /* it pops its return address, or returns by an unknown rsp */
	bool has_disagreement; /* two of its paths meet with different frames */
	bool has_aligned_call, has_misaligned_call;
	bool breaks_abi;   /* it calls another binary with the stack misaligned */
	bool builds_frame; /* it makes rbp a frame pointer, just under its return address */
	bool loses_rbp;	   /* it leaves without its caller's rbp */
	bool jumps_away;   /* to code of which nothing is known */
	bool has_cases, loops_to_start;
	uint32_t fault;	 /* the op that refuted it, or NO_OP */
	uint32_t clash;	 /* the kept op that this one led to, or NO_OP */
	int32_t surplus; /* by how much the frame was too large there */
};

struct function_flow {
	struct listing *listing;
	const struct rule_table *outside; /* the rules of code that is not listed */
	struct flow_point *points;	  /* one for each op */
	ARRAY(struct frame_shape) shapes;
	struct table rules;
	size_t work_left;
	bool out_of_memory;

	ARRAY(uint32_t) touched; /* the ops on trial */
	ARRAY(uint32_t) pending;
	size_t kept_shape_count;
};

struct assumption {
	uint32_t start, function;
	struct frame_shape shape;
};

/* False when memory runs out. Deinit it in any case. */
bool function_flow_init(struct function_flow *flow, struct listing *listing,
			const struct rule_table *outside);
void function_flow_deinit(struct function_flow *flow);

/* Paths end at calls that may not return. Keep or undo the trace before the next one. */
struct trace function_flow_trace(struct function_flow *flow, const struct assumption *assumption);
/* The same from an op_starts_frame, for as long as that frame lasts. */
struct trace function_flow_trace_frame(struct function_flow *flow, uint32_t prologue);
void function_flow_keep(struct function_flow *flow);
void function_flow_undo(struct function_flow *flow);

/* Takes the rules from a kept op and from all that it leads to. */
void function_flow_retract(struct function_flow *flow, uint32_t index);

static inline const struct rule *function_flow_rule(const struct function_flow *flow,
						    uint32_t index)
{
	return table_at(&flow->rules, flow->points[index].rule);
}
