/* V8's tables of source positions, which also say what was inlined where. */
#pragma once

#include "base/cursor.h"
#include "bpf/runtime/item.h"

#define V8_MAX_CALLS 64

/* What is running at one address, innermost first. The count is 0 if the tables make no sense. */
struct v8_calls {
	uint32_t count;
	struct v8_call {
		uint32_t function; /* 0 for the real one, then those that were inlined into it */
		uint32_t offset;   /* in its script's characters, or POSITION_UNKNOWN */
	} items[V8_MAX_CALLS];
};

struct v8_positions {
	struct cursor table, inlinings;
	unsigned flag_bits; /* below each step through the code */
};

/* `code_offset` is in machine code or bytecode, and may be POSITION_UNKNOWN. */
void v8_calls_by_position(const struct v8_positions *positions, uint32_t code_offset,
			  struct v8_calls *calls);
