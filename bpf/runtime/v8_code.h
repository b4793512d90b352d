// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Part of V8's pass: from an address in generated code to the object around it. The function's own
 * pointer to its code would not do: a hot loop runs other code, and newer versions have none.
 */
#pragma once

#include "bpf/runtime/v8_heap.h"

#define V8_CODE_ALIGNMENT 64
#define V8_MAX_CODE_SIZE (512 << 10)
#define V8_STREAM_CODE 8
#define V8_WRAPPER_SHARED 8
#define V8_CODE_KIND_MASK 15
/* In deopt data, after the inlinings. An entry is a position in bytecode, a state and an offset. */
#define V8_DEOPT_EXITS 8
#define V8_DEOPT_EAGER_COUNT 16
#define V8_DEOPT_LAZY_COUNT 24
#define V8_DEOPT_FIRST_STATE 40
#define V8_DEOPT_FIRST_OFFSET 48
#define V8_DEOPT_ENTRY_SIZE 24
#define V8_EXIT_SIZE 4
#define V8_CALLS_COUNT 4 /* the sizes in an entry follow */
#define V8_CALLS_ENTRIES 16
#define V8_CALLS_HAVE_NUMBERS 1
#define V8_CALL_SHIFT 48 /* in a subject, above its stream */

/* Stops with `code.stream` set if a stream's head lies at `searched`. */
LOOP_BODY(v8_search_back, struct runtime_pass, p)
{
	struct v8_state *v8 = v8_state(p);
	const uint64_t map = v8_peek(p, V8_CODE_PAGE, v8->searched);

	if (v8_is_pointer(map) && v8_type_of_map(p, map) == v8_layout(p)->type.stream) {
		v8->code.stream = v8->searched + 1;
		return LOOP_STOP;
	}
	v8->searched -= V8_CODE_ALIGNMENT;
	return v8->page_start[V8_CODE_PAGE] == 1 ? LOOP_STOP : LOOP_GO_ON;
}

/* Sets `code_object`, and reads it. Up to V8 10 that is the stream itself. */
static inline bool v8_read_code(struct runtime_pass *p, uint64_t stream)
{
	const struct v8_layout *layout = v8_layout(p);
	const uint16_t size = layout->at.code_size, flags = layout->at.code_flags;
	const uint64_t code = layout->type.stream == layout->type.code
				      ? stream
				      : v8_field(p, stream, V8_STREAM_CODE);

	v8_state(p)->code_object = code;
	return v8_read(p, code, size > flags ? size : flags) == layout->type.code;
}

/* The function that optimized code was made for. */
static inline uint64_t v8_shared_of_deopt(struct runtime_pass *p, uint64_t deopt)
{
	const struct v8_layout *layout = v8_layout(p);
	const uint64_t shared = v8_field(p, deopt, layout->at.deopt_shared);

	return layout->has_wrapped_shared ? v8_field(p, shared, V8_WRAPPER_SHARED) : shared;
}

static inline uint32_t v8_length(struct runtime_pass *p, uint64_t array)
{
	return high_half(v8_field(p, array, V8_ARRAY_LENGTH));
}

static inline uint32_t v8_low_bytes(uint64_t word, uint32_t count)
{
	return word & ((1ULL << 8 * (count % 8)) - 1);
}

/* An entry has a return address, a call's number, another address, a byte, and a set of registers.
 */
LOOP_BODY(v8_halve_calls, struct runtime_pass, p)
{
	struct v8_state *v8 = v8_state(p);
	const uint32_t sizes = v8->calls.sizes, pc_size = sizes >> 4 & 7,
		       call_size = sizes >> 7 & 7;
	const uint64_t entry_size = 2 * pc_size + call_size + 1 + (sizes >> 1 & 7);
	const uint32_t middle = (v8->calls.first + v8->calls.end) / 2;

	if (v8->calls.first >= v8->calls.end)
		return LOOP_STOP;

	const uint64_t entry = v8_field(p, v8->calls.entries, middle * entry_size);
	const uint32_t offset = v8_low_bytes(entry, pc_size);

	if (offset == v8->calls.offset) {
		v8->code.call = v8_low_bytes(entry >> 8 * pc_size, call_size);
		return LOOP_STOP;
	}
	if (offset < v8->calls.offset)
		v8->calls.first = middle + 1;
	else
		v8->calls.end = middle;
	return LOOP_GO_ON;
}

/*
 * Maglev, the quicker of the two optimizers, has no positions in V8 13. But for most calls it
 * records the frames that would be rebuilt if the code were given up. A table after the code lists
 * those.
 */
static inline void v8_find_call(struct runtime_pass *p, uint32_t offset, uint32_t code_size)
{
	struct v8_state *v8 = v8_state(p);
	const uint64_t table = v8->code.stream + v8_layout(p)->at.stream_start + code_size;
	const uint64_t head = v8_field(p, table, V8_CALLS_COUNT);

	v8->calls.entries = table + V8_CALLS_ENTRIES;
	v8->calls.offset = offset;
	v8->calls.first = 0;
	v8->calls.end = low_half(head);
	v8->calls.sizes = high_half(head);
	if (v8->calls.sizes & V8_CALLS_HAVE_NUMBERS)
		REPEAT(16, v8_halve_calls, p);
}

static inline uint32_t v8_deopt_number(struct runtime_pass *p, uint64_t deopt, uint64_t offset)
{
	return high_half(v8_field(p, deopt, v8_layout(p)->at.deopt_inlinings + offset));
}

/*
 * When code is given up, its frames return to exits at its end, which have no positions. But each
 * has an entry, with the call that it stands for. Returns its number from 1, or 0.
 */
CHECKED_ONCE int v8_find_exit(struct runtime_pass *p, uint64_t deopt, uint32_t offset)
{
	if (!p)
		return 0;

	const uint32_t distance = offset - v8_deopt_number(p, deopt, V8_DEOPT_EXITS);
	const uint32_t index = distance / V8_EXIT_SIZE;

	if (distance % V8_EXIT_SIZE || index - v8_deopt_number(p, deopt, V8_DEOPT_EAGER_COUNT) >=
					       v8_deopt_number(p, deopt, V8_DEOPT_LAZY_COUNT))
		return 0;
	v8_state(p)->code.given_up_at = v8_deopt_number(
		p, deopt, V8_DEOPT_FIRST_OFFSET + 1ULL * index * V8_DEOPT_ENTRY_SIZE);
	return (int)index + 1;
}

/* Returns whether the offset is in the code's body, or stands for one that is. */
static inline bool v8_has_position(struct runtime_pass *p, uint64_t deopt, uint32_t offset)
{
	return (v8_state(p)->code.given_up_at ?: offset) <
	       v8_deopt_number(p, deopt, V8_DEOPT_EXITS);
}

/* For the code that was read last. Returns whether it says what is inlined at the offset. */
CHECKED_ONCE int v8_knows_inlining(struct runtime_pass *p, uint32_t offset)
{
	if (!p)
		return false;

	struct v8_state *v8 = v8_state(p);
	const struct v8_layout *layout = v8_layout(p);
	const uint64_t deopt = v8_member(p, layout->at.code_deopt);
	const uint32_t table_size = v8_length(p, v8_member(p, layout->at.code_positions));
	const uint32_t inlinings_size =
		v8_length(p, v8_field(p, deopt, layout->at.deopt_inlinings));

	if (!inlinings_size)
		return true;
	if (inlinings_size > V8_MAX_INLININGS || table_size > V8_MAX_TABLE)
		return false;

	const uint32_t exit = v8_find_exit(p, deopt, offset);

	if (table_size)
		return v8_has_position(p, deopt, offset);
	if (!layout->has_known_frame_states || v8->frame.is_leaf)
		return false;
	v8->code.call = exit;
	if (!exit)
		v8_find_call(p, offset, v8_member(p, layout->at.code_size));
	return v8->code.call && v8->code.call <= UINT16_MAX;
}

/* For the code that was read last. */
static inline void v8_identify_optimized(struct runtime_pass *p, uint32_t offset)
{
	struct v8_state *v8 = v8_state(p);
	const struct v8_layout *layout = v8_layout(p);
	const uint64_t deopt = v8_member(p, layout->at.code_deopt);
	const bool knows_inlining = v8_knows_inlining(p, offset);
	const struct v8_function in_frame = v8->function;

	v8->code_owner = v8_shared_of_deopt(p, deopt);
	v8_identify_shared(p, v8->code_owner);

	const uint64_t owner = v8->function.identity;

	v8->function = in_frame;
	if (!owner)
		return;
	v8->code.kind = knows_inlining ? V8_CODE_OPTIMIZED : V8_CODE_OPAQUE;
	v8->code.fits_frame = owner == in_frame.identity;
	v8->code.identity =
		runtime_mix(owner, v8_field(p, deopt, layout->at.deopt_id) + v8->code.call) | 1;
}

/* Sets `code` for the frame's pc. */
CHECKED_ONCE int v8_search_code(struct runtime_pass *p)
{
	REQUIRE(p);

	struct v8_state *v8 = v8_state(p);
	const struct v8_layout *layout = v8_layout(p);
	const uint64_t inside = v8->frame.pc - !v8->frame.is_leaf;

	v8->code = (struct v8_code){ 0 };
	v8->searched = (inside & -(uint64_t)V8_CODE_ALIGNMENT) - layout->at.stream_start;
	REPEAT(V8_MAX_CODE_SIZE / V8_CODE_ALIGNMENT, v8_search_back, p);
	if (!v8->code.stream || !v8_read_code(p, v8->code.stream) ||
	    inside - v8->searched - layout->at.stream_start >=
		    low_half(v8_member(p, layout->at.code_size)))
		return 0;

	const uint32_t kind = v8_member(p, layout->at.code_flags) & V8_CODE_KIND_MASK;

	if (kind < layout->baseline_kind)
		v8->code.stream = 0;
	if (kind > layout->baseline_kind)
		v8_identify_optimized(p, v8->frame.pc - v8->searched - layout->at.stream_start);
	if (kind != layout->baseline_kind)
		return 0;
	v8->code.kind = V8_CODE_BASELINE;
	v8->code.fits_frame = v8->function.identity && v8->function.data == v8->code_object;
	return 0;
}

#define V8_CODE_CACHE_BITS 14

/* CPUs share it with no lock, so `check` covers the rest of its entry too. */
static struct v8_cached_code {
	uint64_t check;
	struct v8_code code;
} v8_code_cache[1 << V8_CODE_CACHE_BITS];

static inline uint64_t v8_check_of(uint64_t key, const struct v8_code *code)
{
	return key ^ code->stream ^ code->identity ^ join_halves(code->call, code->kind) ^
	       (uint64_t)code->given_up_at << 40;
}

/* The interpreter runs a bytecode by: call *%rcx; mov -0x20(%rbp), %r12 */
#define V8_INTERPRETER_CALL 0xe0658b4cd1ffULL

/*
 * As v8_search_code, but quick for an address that was seen before. Code is taken to be the same if
 * it has the same function, and the same instructions at the same place.
 */
static inline void v8_find_code(struct runtime_pass *p)
{
	struct v8_state *v8 = v8_state(p);
	const uint64_t *near = v8->object;

	v8->code = (struct v8_code){ 0 };
	if (!runtime_read(p, v8->object, 32, v8->frame.pc - 28) ||
	    near[3] >> 16 == V8_INTERPRETER_CALL)
		return;

	uint64_t key = runtime_mix(p->exec_id ^ v8->function.identity, v8->frame.pc);

	for (int i = 0; i < 4; i++)
		key = runtime_mix(key, near[i]);

	struct v8_cached_code *cached = &v8_code_cache[key >> (64 - V8_CODE_CACHE_BITS)];

	v8->code = cached->code;
	if (cached->check == v8_check_of(key, &v8->code))
		return;
	v8_search_code(p);
	/* What a collection hides now may be there the next time. */
	if (!v8->code.stream || v8->code.fits_frame)
		*cached = (struct v8_cached_code){ v8_check_of(key, &v8->code), v8->code };
}
