/* What a function's instructions have done to its frame so far, where no unwind data says. */
#pragma once

#include "bpf/walk/rule.h"
#include "unwind/x86/instruction.h"

#define HEIGHT_UNKNOWN 0

/* Heights count bytes down from the CFA. It has no padding, so it can be compared as bytes. */
struct frame_shape {
	int32_t rsp_height, rbp_height;
	int16_t saved_rbp, saved_rbx; /* as in a rule */
};

/* At a function's first instruction. */
#define ENTRY_SHAPE ((struct frame_shape){ .rsp_height = 8 })

/* The shape once the instruction has run. A call is taken to return. */
struct frame_shape frame_shape_after(struct frame_shape shape,
				     const struct instruction *instruction);

/* What holds where two paths meet. */
struct frame_shape frame_shape_meet(struct frame_shape a, struct frame_shape b);

/* RULE_NONE if neither register has a known height. */
struct rule frame_shape_rule(struct frame_shape shape);
