// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What V8's pass and user space hand to each other. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What differs between versions. "Shared" is a SharedFunctionInfo: a function less its closure. */
struct v8_layout {
	struct {
		uint16_t shared, script, debug_info, scope, bytecode, table, code, stream;
	} type;
	struct {
		uint16_t function_shared;
		uint16_t shared_name, shared_script, shared_flags;
		uint16_t bytecode_start, bytecode_positions;
		uint16_t stream_start; /* of the instructions */
		uint16_t code_size, code_flags, code_deopt, code_positions;
		uint16_t deopt_literals, deopt_id, deopt_shared, deopt_inlinings;
		uint16_t scope_locals;
	} at;
	uint16_t
		baseline_kind; /* of code. Higher kinds are optimized, and lower ones no function */
	bool has_wrapped_shared; /* in deopt data */
	bool has_known_frame_states;
	bool has_two_position_flags;
};

/* What they all agree on. */
#define V8_SHARED_DATA 8
#define V8_SCRIPT_SOURCE 8
#define V8_SCRIPT_NAME 16
#define V8_SCRIPT_FIRST_LINE 24
#define V8_SCRIPT_ID 64
#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_DATA 16

#define V8_MAX_TABLE 20480
#define V8_MAX_INLININGS 4096
#define V8_MAX_TEXT 512

/*
 * A note starts with this. The calls that were inlined follow, then the position table, and then
 * the functions: the real one first. For a call in code that has no such table, the table is a part
 * of its frame states instead.
 */
struct v8_note {
	uint32_t table_size, inlinings_size;
	uint32_t state_start; /* of the call's state in the table, or POSITION_UNKNOWN */
	uint32_t inlined_count;
};

/* Its name follows and then, unless the function before it has the same script, the script's. */
struct v8_function_note {
	uint64_t script;
	uint64_t script_identity;
	uint32_t start; /* in the script's characters, or POSITION_UNKNOWN */
	uint32_t script_id;
};

/* A text is a run of pieces, each after such a head. One of width 0 ends it. */
struct v8_piece {
	uint16_t size, width;
};
