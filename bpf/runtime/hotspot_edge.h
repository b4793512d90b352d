// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Part of HotSpot's pass: instructions at which a frame is being built or taken down. No table
 * describes those, so the code around `pc` is read. Each function here corrects `site`.
 */
#pragma once

#include "bpf/runtime/hotspot_blob.h"
#include "bpf/walk/x86_bytes.h"

/* Instructions, as the low bytes of a word. */
#define OP_PUSH_RAX 0x50
#define OP_PUSH_RBP 0x55
#define OP_POP_RAX 0x58
#define OP_POP_RBP 0x5d
#define OP_RET 0xc3
#define OP_LEAVE 0xc9
#define OP_JUMP 0xe9
#define OP_JUMP_INDIRECT 0x20ff
#define OP_LOAD_RBX 0xbb48	  /* and 8 bytes */
#define OP_SET_RBP 0xec8b48	  /* mov %rsp, %rbp */
#define OP_STORE_RBP 0x246c8948	  /* mov %rbp, N(%rsp) */
#define OP_STORE_RAX 0x24048948	  /* mov %rax, (%rsp) */
#define OP_ALIGN_RSP 0xf0e48348	  /* and $-16, %rsp */
#define OP_COPY_RSP 0xec8b4c	  /* mov %rsp, %r13 */
#define OP_NOTE_RSP 0x08246c8d4c  /* lea 8(%rsp), %r13 */
#define OP_PROBE_THEN_PUSH 0x55ff /* the end of a store far below rsp, and push %rbp */

#define MAX_EDGE_INSTRUCTIONS 8
#define MAX_EDGE_BYTES 40
#define MAX_ADAPTER_BYTES 4096
#define R13 (DWARF_R8 + 5)

static inline void set_edge(struct java_site *site, uint16_t height, bool has_saved_rbp)
{
	site->is_edge = true;
	site->height = height;
	site->has_saved_rbp = has_saved_rbp;
}

/* `before` is the 8 bytes that end at the pc. */
static inline bool ends_with(uint64_t before, uint64_t pattern, unsigned size)
{
	return before >> (64 - 8 * size) == pattern;
}

static inline int64_t rsp_rise(uint64_t code)
{
	int64_t rise = 0;

	read_rsp_move(code, &rise);
	return rise;
}

/* There is no frame if the code goes straight on to make one, or to return. */
LOOP_BODY(look_for_edge, struct runtime_pass, p)
{
	struct java_state *java = java_state(p);
	const uint64_t code = peek(p, java->cursor);
	const uint32_t length = harmless_length(code);
	const int64_t rise = rsp_rise(code);

	java->is_found = (uint8_t)code == OP_RET || (uint8_t)code == OP_PUSH_RBP ||
			 (rise < 0 && rise == 8 - 8 * (int64_t)java->site.height);
	java->cursor += length;
	return length ? LOOP_GO_ON : LOOP_STOP;
}

/* For compiled methods and stubs alike. Returns whether the pc is at an edge. */
CHECKED_ONCE int find_common_edge(struct runtime_pass *p)
{
	if (!p)
		return false;

	struct java_state *java = java_state(p);
	struct java_site *site = &java->site;
	const uint64_t code = peek(p, java->pc), before = peek(p, java->pc - 8);

	if ((uint8_t)code == OP_POP_RBP) {
		set_edge(site, 2, true);
	} else if (ends_with(before, OP_PUSH_RBP, 1) && starts_with(code, OP_SET_RBP, 3)) {
		set_edge(site, 2, false);
	} else {
		java->cursor = java->pc;
		REPEAT(MAX_EDGE_INSTRUCTIONS, look_for_edge, p);
		if (java->is_found)
			set_edge(site, 1, false);
	}
	return site->is_edge;
}

LOOP_BODY(look_back_for_frame, struct runtime_pass, p)
{
	struct java_state *java = java_state(p);

	if (java->cursor <= java->limit)
		return LOOP_STOP;

	const uint64_t code = peek(p, --java->cursor);

	java->is_found = rsp_rise(code) < 0 || starts_with(code, OP_PROBE_THEN_PUSH, 2);
	return java->is_found ? LOOP_STOP : LOOP_GO_ON;
}

/* Before its frame counts as complete, a method checks things both with and without one. */
static inline void find_edge_in_prologue(struct runtime_pass *p, uint64_t verified_entry)
{
	struct java_state *java = java_state(p);

	java->cursor = java->pc;
	java->limit = verified_entry;
	java->is_found = false;
	REPEAT(MAX_EDGE_BYTES, look_back_for_frame, p);
	set_edge(&java->site, java->is_found ? java->site.height : 1, false);
}

/* A method calls an interpreted one through two instructions at its own end. */
static inline bool is_in_call_to_interpreter(struct runtime_pass *p)
{
	const uint64_t pc = java_state(p)->pc, code = peek(p, pc), load_size = 10;

	return pc >= find_place(p, &java_layout(p)->at.stubs) &&
	       (starts_with(code, OP_LOAD_RBX, 2) ||
		((uint8_t)code == OP_JUMP && starts_with(peek(p, pc - load_size), OP_LOAD_RBX, 2)));
}

/* Those that are left once find_common_edge has found none. */
CHECKED_ONCE int find_method_edge(struct runtime_pass *p)
{
	REQUIRE(p);

	struct java_state *java = java_state(p);
	struct java_site *site = &java->site;
	const struct java_offsets *at = &java_layout(p)->at;
	const uint64_t complete =
		find_place(p, &at->code) + (int16_t)block_member(p, at->frame_complete);
	const uint64_t code = peek(p, java->pc), before = peek(p, java->pc - 8);
	const int64_t body_size = 8 * (int64_t)site->height - 16;

	if (rsp_rise(code) == -body_size && body_size && ends_with(before, OP_PUSH_RBP, 1)) {
		set_edge(site, 2, false);
	} else if (rsp_rise(code) == -body_size && body_size &&
		   ends_with(before, (uint64_t)OP_SET_RBP << 8 | OP_PUSH_RBP, 4)) {
		set_edge(site, 2, true);
	} else if (java->pc < complete) {
		find_edge_in_prologue(p, find_place(p, &at->verified_entry));
		/* With -XX:+PreserveFramePointer, rbp changes as soon as it is saved. */
		site->has_saved_rbp = site->height > 1 && rsp_rise(before >> 8) != -8 - body_size;
	} else if (ends_with(before, OP_POP_RBP, 1) && body_size &&
		   (rsp_rise(before >> 24) == body_size || rsp_rise(before) == body_size)) {
		set_edge(site, 1, false); /* an exception leaves by a jump */
	}
	return 0;
}

/* An adapter's last part leads into the interpreter, and gives r13 the caller's sp. */
LOOP_BODY(look_back_for_r13, struct runtime_pass, p)
{
	struct java_state *java = java_state(p);
	const uint64_t before = peek(p, java->cursor - 8);

	if (ends_with(before, OP_COPY_RSP, 3) || ends_with(before, OP_NOTE_RSP, 5))
		java->site.sp_register = R13;
	return java->site.sp_register == R13 || --java->cursor <= java->block ? LOOP_STOP
									      : LOOP_GO_ON;
}

/* An adapter holds the return address in rax while it moves the stack pointer. */
CHECKED_ONCE int find_adapter_edge(struct runtime_pass *p)
{
	REQUIRE(p);

	struct java_state *java = java_state(p);
	const uint64_t code = peek(p, java->pc), before = peek(p, java->pc - 8);

	if (ends_with(before, OP_POP_RAX, 1) || (uint8_t)code == OP_PUSH_RAX ||
	    starts_with(code, OP_STORE_RAX, 4) || starts_with(code, OP_ALIGN_RSP, 4) ||
	    rsp_rise(code))
		java->site.return_register = DWARF_RAX;
	java->cursor = java->pc;
	REPEAT(MAX_ADAPTER_BYTES, look_back_for_r13, p);
	return 0;
}

/* Machine code numbers the first eight in another order than DWARF does. */
static inline uint8_t dwarf_register(uint64_t field, bool is_extended)
{
	return is_extended ? DWARF_R8 + (field & 7) : 0x54673120 >> 4 * (field & 7) & 15;
}

/* The interpreter's way out: leave; pop RETURN; mov SP, %rsp; and soon a jump by a register. */
LOOP_BODY(look_back_for_leave, struct runtime_pass, p)
{
	struct java_state *java = java_state(p);
	const uint64_t code = peek(p, --java->cursor);
	const bool is_extended = (uint8_t)(code >> 8) == 0x41;
	const uint64_t pop = code >> (is_extended ? 16 : 8), move = pop >> 8;

	if ((code & 0x38ff) == OP_JUMP_INDIRECT && java->cursor + 2 <= java->pc)
		return LOOP_STOP;
	if ((uint8_t)code != OP_LEAVE || (pop & 0xf8) != OP_POP_RAX ||
	    (move & 0xf8fffe) != 0xe08b48)
		return LOOP_GO_ON;
	java->site.kind = SITE_FRAMELESS;
	java->site.sp_register = dwarf_register(move >> 16, move & REX_B);
	if (java->pc > java->cursor + 1)
		java->site.return_register = dwarf_register(pop, is_extended);
	return LOOP_STOP;
}

/* push %rax; push %rbp; mov %rsp, %rbp */
#define SET_RBP_AT 2
#define FRAME_SET_AT 5

/* `offset` counts from the first method entry. Until there is a frame, r13 has the caller's sp. */
static inline void find_edge_in_entry(struct runtime_pass *p, uint64_t offset, bool is_exact)
{
	const struct java_method_entry *entries = java_layout(p)->entries;
	struct java_site *site = &java_state(p)->site;
	uint64_t index = 0;

	while (index < JAVA_MAX_METHOD_ENTRIES - 1 && offset >= entries[index].end)
		index++;

	const struct java_method_entry *entry = &entries[index];

	if (offset < entry->end && offset >= entry->push + FRAME_SET_AT)
		return;
	site->kind = is_exact && offset >= entry->start && offset < entry->end ? SITE_ENTERING
									       : SITE_FRAMELESS;
	site->sp_register = is_exact ? R13 : ON_STACK;
	if (offset > entry->pop && offset <= entry->push)
		site->return_register = DWARF_RAX;
	site->height = offset == entry->push + SET_RBP_AT ? 2 : 1;
}
