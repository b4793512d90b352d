/* Follows every path through one function, and finds its frame's shape at each instruction. */
#pragma once

#include "unwind/x86/frame_shape.h"

struct flow_point {
	uint64_t address;
	struct frame_shape shape;
	uint32_t length;
};

struct function_flow {
	struct image *image;
	/* Paths end where this says no: at another function, or at code that has a rule. */
	bool (*may_enter)(const void *context, uint64_t address);
	const void *context;

	struct table points; /* of struct flow_point */
	ARRAY(uint64_t) callees;
	bool returns;  /* by `ret` or a tail call, with the frame gone */
	bool is_amiss; /* some path makes no sense, so the entry or the result is wrong */
	bool has_indirect_jump;
	bool out_of_memory;

	size_t work; /* instructions decoded, over all traces */
	ARRAY(uint64_t) pending;
};

/* Set the first three members and zero the rest. `end` is the function's if known, else 0. */
void function_flow_trace(struct function_flow *flow, uint64_t entry, uint64_t end);
void function_flow_deinit(struct function_flow *flow);

/* The first address from `address` on that holds no filler between functions. */
uint64_t skip_padding(struct image *image, uint64_t address, uint64_t end);
