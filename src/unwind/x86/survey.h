/*
 * Finds the frame at every op of a listing. It starts from the functions that are named or called.
 * For each block that is left, it tries what the block could be, and keeps what the code bears out.
 */
#pragma once

#include "unwind/x86/function_flow.h"

struct surveyed_function {
	uint32_t start;
	uint32_t switch_op; /* an indirect jump with the frame in place, or NO_OP */
	uint32_t body_op;   /* a call with no arguments on the stack, or NO_OP */
	bool has_unlike_switches, has_frameless_switch;
	bool keeps_frame_pointer;
};

struct survey {
	struct function_flow flow;
	struct table functions; /* of struct surveyed_function */
};

/* The listing is linked, and its calls are marked. False when memory runs out. */
bool survey_init(struct survey *survey, struct listing *listing, const struct rule_table *outside);
/* The same for a JIT's traces, whose heads have MARK_POINTED_AT and are entered with one frame. */
bool survey_init_traces(struct survey *survey, struct listing *listing,
			const struct rule_table *outside, const struct rule *frame);
void survey_deinit(struct survey *survey);

/* The function that a kept op belongs to. */
const struct surveyed_function *survey_function_of(const struct survey *survey, uint32_t index);

/* RULE_NONE where the survey found none. */
struct rule survey_rule(const struct survey *survey, uint32_t index);
