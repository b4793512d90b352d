// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Part of V8's pass: the notes from which user space names a function, or optimized code. */
#pragma once

#include "bpf/runtime/v8_code.h"
#include "bpf/runtime/v8_string.h"

#define V8_SCOPE_FLAGS 8
#define V8_SCOPE_LOCAL_COUNT 24
#define V8_SCOPE_START 32 /* if the locals leave room for it */
#define V8_SCOPE_HAS_CLASS_VARIABLE (1 << 10)
#define V8_SCOPE_HAS_NAME (3 << 12)
#define V8_SCOPE_HAS_INFERRED_NAME (1 << 14)
#define V8_MAX_LISTED_LOCALS 75 /* from here on, one hash table holds their names */

/* In deopt data. */
#define V8_DEOPT_STATES 16
#define V8_DEOPT_INLINED_COUNT 24

#define V8_MAX_STATE 4096
#define V8_WEAK_BIT 2ULL
#define V8_MAX_PIECES 128
#define V8_NOTE_ROOM (MAX_NOTE_BYTES - V8_MAX_TEXT - 64)

/* Returns where `size` more bytes of the note go, or NULL if it is full. */
static inline void *v8_extend_note(struct runtime_pass *p, uint64_t size)
{
	uint64_t used = p->note.size;

	barrier_var(used);
	if (used > V8_NOTE_ROOM)
		return 0;
	p->note.size = used + size;
	return &p->note.bytes[used];
}

/* It leaves the string pending if it cannot be read. */
LOOP_BODY(v8_append_piece, struct runtime_pass, p)
{
	struct v8_state *v8 = v8_state(p);
	uint64_t last = v8->pending_count - 1ULL;

	barrier_var(last);
	if (last >= V8_MAX_PENDING_TEXTS)
		return LOOP_STOP;
	v8->pending_count = last;
	if (!v8_open_string(p, v8->pending[last]))
		return LOOP_GO_ON;

	const uint64_t whole = (uint64_t)v8->text.length * v8->text.width;
	uint64_t size = whole < V8_MAX_TEXT ? whole : V8_MAX_TEXT;
	uint8_t *place = v8_extend_note(p, sizeof(struct v8_piece) + size);
	const struct v8_piece piece = { size, v8->text.width };

	/* Of a long path, the end says the most. */
	barrier_var(size);
	if (!place || size > V8_MAX_TEXT || !v8->text.address ||
	    !runtime_read(p, place + sizeof(piece), size, v8->text.address + whole - size)) {
		v8->pending_count++;
		return LOOP_STOP;
	}
	__builtin_memcpy(place, &piece, sizeof(piece));
	return LOOP_GO_ON;
}

static inline bool v8_has_text(struct runtime_pass *p, uint64_t string)
{
	return (uint32_t)v8_read(p, string, V8_STRING_LENGTH) < V8_FIRST_NON_STRING &&
	       low_half(v8_member(p, V8_STRING_LENGTH));
}

/* What is no string, such as `undefined`, gives an empty text. */
static inline bool v8_append_text(struct runtime_pass *p, uint64_t string)
{
	struct v8_state *v8 = v8_state(p);

	if (v8_is_pointer(string) && v8_read(p, string, 0) == V8_NO_OBJECT)
		return false;
	v8->pending_count = v8_has_text(p, string);
	v8->pending[0] = string;
	REPEAT(V8_MAX_PIECES, v8_append_piece, p);

	uint8_t *end = v8_extend_note(p, sizeof(struct v8_piece));

	if (end)
		__builtin_memset(end, 0, sizeof(struct v8_piece));
	return end && !v8->pending_count;
}

/*
 * A compiled function keeps its name in the scope that was read last, after a varying number of
 * other things. Leaves the name in `pending[0]`, and returns where the function starts.
 */
CHECKED_ONCE int v8_read_scope(struct runtime_pass *p, uint64_t scope)
{
	REQUIRE(p);

	const uint64_t locals = v8_layout(p)->at.scope_locals;
	const uint64_t word = v8_member(p, V8_SCOPE_FLAGS);
	const uint32_t flags =
		low_half(word) ?: high_half(word); /* a small integer in older ones */
	const uint64_t count = high_half(v8_member(p, V8_SCOPE_LOCAL_COUNT));
	uint64_t at = locals + 8 * (count + (count < V8_MAX_LISTED_LOCALS ? count : 1)) +
		      (flags & V8_SCOPE_HAS_CLASS_VARIABLE ? 8 : 0);
	uint64_t name = 0;

	if (flags & V8_SCOPE_HAS_NAME) {
		name = v8_field(p, scope, at);
		at += 16;
	}
	if (flags & V8_SCOPE_HAS_INFERRED_NAME) {
		if (!v8_has_text(p, name))
			name = v8_field(p, scope, at);
		at += 8;
	}
	v8_state(p)->pending[0] = name;
	return (int)high_half(v8_field(p, scope, locals > V8_SCOPE_START ? V8_SCOPE_START : at));
}

static inline bool v8_append_function(struct runtime_pass *p, uint64_t shared)
{
	struct v8_state *v8 = v8_state(p);
	const struct v8_layout *layout = v8_layout(p);

	v8_identify_shared(p, shared);
	if (!v8->function.identity && !v8->function.is_built_in)
		return false;

	const bool has_script = v8->function.identity;
	const uint64_t name = v8_field(p, shared, layout->at.shared_name);
	struct v8_function_note note = { has_script ? v8->script : 0, v8->script_identity,
					 POSITION_UNKNOWN, v8->script_id };

	v8->pending[0] = name;
	if (v8_read(p, name, V8_SCOPE_LOCAL_COUNT) == layout->type.scope)
		note.start = v8_read_scope(p, name);

	uint8_t *place = v8_extend_note(p, sizeof(note));

	if (!place)
		return false;
	runtime_copy(place, &note, sizeof(note));
	if (!v8_append_text(p, v8->pending[0]))
		return false;
	if (note.script == v8->noted_script)
		return true;
	v8->noted_script = note.script;
	return v8_append_text(p, has_script ? v8_field(p, note.script, V8_SCRIPT_NAME) : 0);
}

/* The real function comes first. The inlined ones are the first of the code's literals. */
LOOP_BODY(v8_append_next_function, struct runtime_pass, p)
{
	struct v8_state *v8 = v8_state(p);
	const uint64_t used = p->note.size;

	if (!v8_append_function(p, v8->next_shared)) {
		p->note.size = used;
		return LOOP_STOP;
	}
	v8->next_shared =
		v8_field(p, v8->literals, V8_ARRAY_DATA + 8ULL * v8->noted_count++) & ~V8_WEAK_BIT;
	return LOOP_GO_ON;
}

/* Appends a part of a byte array, unless it is longer than a table may be. Returns its size. */
CHECKED_ONCE int v8_append_bytes(struct runtime_pass *p, uint64_t array, uint64_t start,
				 uint64_t size)
{
	if (!p)
		return 0;

	uint64_t used = p->note.size;

	barrier_var(size);
	barrier_var(used);
	if (used > V8_MAX_INLININGS + sizeof(struct v8_note) || size > V8_MAX_TABLE ||
	    !runtime_read(p, &p->note.bytes[used], size, array - 1 + V8_ARRAY_DATA + start))
		return 0;
	p->note.size = used + size;
	return (int)size;
}

static inline uint32_t v8_append_array(struct runtime_pass *p, uint64_t array)
{
	return array ? v8_append_bytes(p, array, 0, v8_length(p, array)) : 0;
}

/* A state may refer to an earlier one, so what comes before it goes along. */
static inline void v8_append_states(struct runtime_pass *p, uint64_t deopt, uint64_t call)
{
	struct v8_note *note = (void *)p->note.bytes;
	const uint64_t entry = v8_layout(p)->at.deopt_inlinings + V8_DEOPT_FIRST_STATE +
			       (call - 1) * V8_DEOPT_ENTRY_SIZE;
	const uint64_t states = v8_field(p, deopt, V8_DEOPT_STATES), length = v8_length(p, states);
	const uint64_t own = high_half(v8_field(p, deopt, entry));
	const uint64_t end = own + V8_MAX_STATE < length ? own + V8_MAX_STATE : length;
	const uint64_t start = end > V8_MAX_TABLE ? end - V8_MAX_TABLE : 0;

	note->state_start = own - start;
	note->table_size = v8_append_bytes(p, states, start, end - start);
}

/* Bytecode gets its table only once V8 itself has had a use for it. */
static inline uint64_t v8_table_of_bytecode(struct runtime_pass *p, uint64_t data)
{
	const struct v8_layout *layout = v8_layout(p);

	if (v8_read(p, data, layout->at.bytecode_positions) != layout->type.bytecode)
		return 0;

	const uint64_t table = v8_member(p, layout->at.bytecode_positions);

	return v8_read(p, table, 0) == layout->type.table ? table : 0;
}

/* For the code that was read last. Returns its function's shared part. */
static inline uint64_t v8_append_code_tables(struct runtime_pass *p, uint64_t call)
{
	struct v8_state *v8 = v8_state(p);
	const struct v8_layout *layout = v8_layout(p);
	struct v8_note *note = (void *)p->note.bytes;
	const uint64_t deopt = v8_member(p, layout->at.code_deopt),
		       table = v8_member(p, layout->at.code_positions);

	v8->literals = v8_field(p, deopt, layout->at.deopt_literals);
	note->inlined_count = high_half(v8_field(p, deopt, V8_DEOPT_INLINED_COUNT));
	if (call) {
		v8_append_states(p, deopt, call);
	} else {
		note->inlinings_size =
			v8_append_array(p, v8_field(p, deopt, layout->at.deopt_inlinings));
		note->table_size = v8_append_array(p, table);
	}
	return v8_shared_of_deopt(p, deopt);
}

/* The subject is a function's shared part, or the stream of optimized code. */
static inline bool v8_describe(struct runtime_pass *p)
{
	struct v8_state *v8 = v8_state(p);
	struct v8_note *note = (void *)p->note.bytes;
	const uint64_t object = p->subject.object & ((1ULL << V8_CALL_SHIFT) - 1);

	v8->next_shared = object;
	*note = (struct v8_note){ .state_start = POSITION_UNKNOWN };
	p->note.size = sizeof(*note);
	if (v8_read(p, object, V8_SHARED_DATA) == v8_layout(p)->type.shared)
		note->table_size =
			v8_append_array(p, v8_table_of_bytecode(p, v8_member(p, V8_SHARED_DATA)));
	else if (v8_read_code(p, object))
		v8->next_shared = v8_append_code_tables(p, p->subject.object >> V8_CALL_SHIFT);
	v8->noted_count = 0;
	v8->noted_script = 1;
	REPEAT(1 + note->inlined_count % V8_MAX_INLININGS, v8_append_next_function, p);
	return v8->noted_count;
}
