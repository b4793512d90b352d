// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Part of HotSpot's pass: notes. They are made while the frame is on the stack, so its code cannot
 * have been flushed, nor its class unloaded.
 */
#pragma once

#include "bpf/runtime/hotspot_blob.h"
#include "bpf/runtime/hotspot_method.h"

/* A PcDesc: an offset in the code, then that of its scope. */
#define PC_RECORD_SIZE 16
#define MAX_NOTE_PART (sizeof(struct java_note) + 3 * JAVA_MAX_TEXT + JAVA_MAX_LINE_TABLE)
#define MAX_STUB_NAME 64

/* Returns how many bytes it has appended: all of them, or none. */
CHECKED_ONCE int append_bytes(struct runtime_pass *p, uint64_t address, uint64_t size)
{
	if (!p)
		return 0;

	const uint64_t used = p->note.size;

	if (used > MAX_NOTE_BYTES - JAVA_MAX_LINE_TABLE || size > JAVA_MAX_LINE_TABLE ||
	    !runtime_read(p, &p->note.bytes[used], size, address))
		return 0;
	p->note.size = used + size;
	return (int)size;
}

static inline uint16_t append_symbol(struct runtime_pass *p, uint64_t symbol)
{
	const struct java_offsets *at = &java_layout(p)->at;
	const uint16_t length = peek_member(p, symbol + at->symbol_length);

	return append_bytes(p, symbol + at->symbol_text,
			    length < JAVA_MAX_TEXT ? length : JAVA_MAX_TEXT);
}

static inline uint16_t append_file(struct runtime_pass *p)
{
	const struct java_offsets *at = &java_layout(p)->at;
	const uint16_t index =
		peek_member(p, at->file_in_pool ? method_pool(p) + at->file_in_pool
						: method_class(p) + at->file_in_class);

	return index ? append_symbol(p, symbol_in_pool(p, index)) : 0;
}

/* The table follows the bytecode, and other tables may follow it. */
static inline uint16_t append_lines(struct runtime_pass *p)
{
	const struct java_state *java = java_state(p);
	const struct java_layout *layout = java_layout(p);
	const uint64_t size = 8ULL * (uint32_t)method_member(p, layout->at.const_method_words) -
			      layout->at.bytecode - java->bytecode_size;

	if (!(method_member(p, layout->at.method_flags) & layout->has_lines_flag) ||
	    p->note.size > MAX_NOTE_BYTES / 2)
		return 0;
	return append_bytes(p, java->bytecode + java->bytecode_size,
			    size < JAVA_MAX_LINE_TABLE ? size : JAVA_MAX_LINE_TABLE);
}

CHECKED_ONCE int append_method(struct runtime_pass *p, uint64_t method, uint32_t position)
{
	if (!p)
		return false;

	const uint64_t used = p->note.size;

	if (used > MAX_NOTE_BYTES - MAX_NOTE_PART || !read_method(p, method))
		return false;

	struct java_note *note = (void *)&p->note.bytes[used];

	p->note.size = used + sizeof(*note);
	note->position = position;
	note->class_size = append_symbol(p, class_symbol(p));
	note->name_size = append_symbol(p, name_symbol(p));
	note->file_size = append_file(p);
	note->lines_size = append_lines(p);
	p->note.size = (p->note.size + 3) & ~3ULL;
	return note->class_size && note->name_size;
}

/* The JVM's own bytes after the name's end do no harm. */
static inline bool append_stub(struct runtime_pass *p, uint64_t pc)
{
	struct java_note *note = (void *)p->note.bytes;

	p->note.size = sizeof(*note);
	*note = (struct java_note){ POSITION_UNKNOWN };
	if (is_in_call_stub(p, pc))
		return true;
	note->name_size =
		append_bytes(p, block_member(p, java_layout(p)->at.blob_name), MAX_STUB_NAME);
	return note->name_size;
}

/* Narrows `first` and `last` down to the first record at or after `target`. */
LOOP_BODY(halve_pc_records, struct runtime_pass, p)
{
	struct java_state *java = java_state(p);
	const uint64_t middle =
		java->first + (java->last - java->first) / (2 * PC_RECORD_SIZE) * PC_RECORD_SIZE;

	if (java->first >= java->last)
		return LOOP_STOP;
	if ((int32_t)peek(p, middle) < (int64_t)java->target)
		java->first = middle + PC_RECORD_SIZE;
	else
		java->last = middle;
	return LOOP_GO_ON;
}

/* Returns a number in HotSpot's UNSIGNED5 form, and moves `cursor` past it. */
CHECKED_ONCE int read_number(struct runtime_pass *p)
{
	if (!p)
		return 0;

	struct java_state *java = java_state(p);
	const uint64_t bytes = peek(p, java->cursor);
	uint32_t number = 0;

	for (unsigned i = 0; i < 5; i++) {
		const uint32_t byte = (uint8_t)(bytes >> 8 * i);

		number += (byte - java_layout(p)->excluded_bytes) << 6 * i;
		java->cursor++;
		if (byte < 192)
			break;
	}
	return (int)number;
}

/* A scope is its caller's scope, its method's place in the metadata, and its position plus one. */
LOOP_BODY(append_scope, struct runtime_pass, p)
{
	struct java_state *java = java_state(p);
	const uint32_t caller = read_number(p);
	const uint32_t index = read_number(p);
	const uint32_t position = read_number(p);

	if (!append_method(p, peek(p, java->metadata + 8ULL * index - 8), position - !!position))
		return LOOP_STOP;
	java->cursor = java->scopes + caller;
	java->is_found = !caller;
	return caller ? LOOP_GO_ON : LOOP_STOP;
}

/*
 * The scope of the first record at or after an address in the block, or 0. A record describes the
 * code that ends at its offset. By default only calls and safepoints have one.
 */
static inline uint32_t find_scope(struct runtime_pass *p, uint64_t address)
{
	struct java_state *java = java_state(p);
	const struct java_offsets *at = &java_layout(p)->at;
	const uint64_t end = find_place(p, &at->pcs_end);

	java->target = address - find_place(p, &at->code);
	java->first = find_place(p, &at->pcs);
	java->last = end;
	REPEAT(32, halve_pc_records, p);
	return java->first < end ? high_half(peek(p, java->first)) : 0;
}

static inline bool java_describe(struct runtime_pass *p)
{
	struct java_state *java = java_state(p);
	const struct java_offsets *at = &java_layout(p)->at;
	const enum java_subject kind = p->subject.object >> SUBJECT_SHIFT;
	const uint64_t address = p->subject.object & ((1ULL << SUBJECT_SHIFT) - 1);

	p->note.size = 0;
	if (kind == SUBJECT_METHOD)
		return append_method(p, address, POSITION_UNKNOWN);
	if (!find_block(p, address - (kind == SUBJECT_CALL)))
		return false;
	if (!block_is_method(p))
		return append_stub(p, address);

	const uint32_t scope =
		kind == SUBJECT_BLOB ? 0 : find_scope(p, address + (kind == SUBJECT_INSTRUCTION));

	if (!scope)
		return append_method(p, block_member(p, at->method), POSITION_UNKNOWN);
	java->scopes = find_place(p, &at->scopes);
	java->metadata = find_place(p, &at->metadata);
	java->cursor = java->scopes + scope;
	java->is_found = false;
	REPEAT(JAVA_MAX_INLINE_DEPTH, append_scope, p);
	return java->is_found;
}
