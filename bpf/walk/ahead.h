// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Part of the walker: whether generated code has its frame yet, or still. It reads on from the pc,
 * over the few kinds of instruction that runtimes put before a prologue and after an epilogue.
 * If it comes to either, rbp is the caller's. At anything else the frame is taken to be there.
 */
#pragma once

#include "bpf/walk/caller.h"
#include "bpf/walk/x86_bytes.h"

#define MAX_INSTRUCTIONS_AHEAD 10

/* Instructions, as the low bytes of a word. The last three take one more byte. */
#define PUSH_RBP 0x55
#define SET_RBP 0xe58948       /* mov %rsp, %rbp */
#define SET_RBP_ALIAS 0xec8b48 /* its other encoding */
#define ADD_TO_RSP 0xc48348
#define ADD_TO_RBP 0xc58348
#define STORE_RBP 0x246c8948 /* mov %rbp, N(%rsp) */

static inline bool sets_rbp(uint64_t code)
{
	return (code & 0xffffff) == SET_RBP || (code & 0xffffff) == SET_RBP_ALIAS;
}

/* At the end of a frameless stub, such as Python 3.12's: call *%reg; add $N, %rsp; ret */
static inline uint32_t height_in_stub(uint64_t code)
{
	if ((code & 0xf8ff) == 0xd0ff)
		code >>= 16;
	return (code & 0xff80ffffff) == (0xc3ULL << 32 | ADD_TO_RSP) ? 8 + (code >> 24 & 0x7f) : 0;
}

/* How far the CFA is above rsp, if this code shows that rbp is still the caller's. Else 0. */
static inline int32_t height_without_frame(uint64_t code)
{
	const uint32_t opcode = code & 0xff;

	if (opcode == PUSH_RBP || opcode == 0xc3 || opcode == 0xc2)
		return 8;
	/* Java's leaves make room first, then save rbp, set it, and add to it. */
	if (low_half(code) == STORE_RBP && sets_rbp(code >> 40))
		return 16 + (int8_t)(code >> 32);
	if (sets_rbp(code) && (code >> 24 & 0xffffff) == ADD_TO_RBP)
		return 16 + (int8_t)(code >> 48);
	return (int32_t)height_in_stub(code);
}

/*
 * `scan_address` is the next instruction, and `scan_end` how far rsp will have risen by then.
 * `scan_branch` is where a branch led since rsp last moved, or 0: the way on if a jump leads away.
 */
WALK_LOOP_BODY(read_instruction_ahead)
{
	struct walk *s = &w->walk;

	if (!walk_peek(w, s->scan_address))
		return WALK_STOP;
	if (s->scan_branch && is_plain_jump(s->loaded)) {
		s->scan_address = s->scan_branch;
		s->scan_branch = 0;
		return WALK_GO_ON;
	}

	const uint32_t distance = forward_branch_distance(s->loaded);
	int64_t rise = height_without_frame(s->loaded);

	s->scan_hit = rise;

	const uint32_t length = rise ? 0 : read_rsp_move(s->loaded, &rise) ?: harmless_length(s->loaded);

	if (distance || rise)
		s->scan_branch = distance ? s->scan_address + distance : 0;
	s->scan_end += rise;
	s->scan_address += length;
	return length ? WALK_GO_ON : WALK_STOP;
}

static inline void locate_from_rsp(struct walk *s, int64_t height, int16_t saved_rbp)
{
	if (height <= 0)
		return;
	s->rule.base_register = DWARF_RSP;
	s->rule.offset = (int32_t)height;
	s->rule.saved_rbp = saved_rbp;
}

/* Turns a rule by rbp into one by rsp, where the code at an exact pc calls for that. */
WALK_FUNCTION int read_ahead(struct walker *w)
{
	WALK_CHECK(w);

	struct walk *s = &w->walk;

	if (!walk_peek(w, s->pc))
		return 0;

	const uint64_t code = s->loaded;

	if ((code & 0xffffff) == ADD_TO_RBP && s->registers[DWARF_RBP] == s->registers[DWARF_RSP]) {
		locate_from_rsp(s, 16 + (int8_t)(code >> 24), -16);
	} else if (sets_rbp(code) && !height_without_frame(code)) {
		/* It has just been pushed, if the top of the stack holds it. */
		if (walk_load(w, s->registers[DWARF_RSP]) && s->loaded == s->registers[DWARF_RBP])
			locate_from_rsp(s, 16, REGISTER_KEPT);
	} else {
		s->scan_address = s->pc;
		s->scan_end = s->scan_branch = s->scan_hit = 0;
		WALK_REPEAT(MAX_INSTRUCTIONS_AHEAD, read_instruction_ahead, w);
		if (s->scan_hit)
			locate_from_rsp(s, (int64_t)s->scan_end, REGISTER_KEPT);
	}
	return 0;
}
