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

/* V8 drops extra arguments by: pop %rN; lea ..., %rsp; push %rN; ret. N is 8 or more. */
#define POP_THEN_LEA 0x8d485841
#define PUSH_THEN_RETURN 0xc35041

#define JUMP_BY_POINTER 0x25ff /* jmp *N(%rip) */
#define LEA_LENGTH 7

static inline bool sets_rbp(uint64_t code)
{
	return (code & 0xffffff) == SET_RBP || (code & 0xffffff) == SET_RBP_ALIAS;
}

/* V8's baseline code has a builtin make its frame: mov $size, %ebx; movabs ..., %r12; call */
static inline bool starts_baseline_code(uint64_t code)
{
	return (code & 0xffffffff0007ff) == 0xbc4900000000bb;
}

/* libffi's closure hands on its own address, with or without endbr64 before: lea ..., %r10; jmp *
 */
static inline bool starts_ffi_closure(uint64_t code)
{
	return code == 0xfffffffff5158d4c || code == 0xfffffffff9158d4c;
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
	if (starts_baseline_code(code) || starts_ffi_closure(code) ||
	    (code & 0xfffdf8ff) == POP_THEN_LEA)
		return 8;
	/* Java's leaves make room first, then save rbp, set it, and add to it. */
	if (low_half(code) == STORE_RBP && sets_rbp(code >> 40))
		return 16 + (int8_t)(code >> 32);
	if (sets_rbp(code) && (code >> 24 & 0xffffff) == ADD_TO_RBP)
		return 16 + (int8_t)(code >> 48);
	return (int32_t)height_in_stub(code);
}

LOOP_BODY(read_instruction_ahead, struct walker, w)
{
	struct walk *s = &w->walk;

	if (!walk_peek(w, s->ahead.address))
		return LOOP_STOP;
	if (s->ahead.branch_target && is_plain_jump(s->loaded)) {
		s->ahead.address = s->ahead.branch_target;
		s->ahead.branch_target = 0;
		return LOOP_GO_ON;
	}

	const uint32_t distance = forward_branch_distance(s->loaded);
	int64_t rise = height_without_frame(s->loaded);

	s->ahead.lacks_frame = rise;

	const uint32_t length = rise ? 0 : read_rsp_move(s->loaded, &rise) ?: harmless_length(s->loaded);

	if (distance || rise)
		s->ahead.branch_target = distance ? s->ahead.address + distance : 0;
	s->ahead.rise += rise;
	s->ahead.address += length;
	return length ? LOOP_GO_ON : LOOP_STOP;
}

static inline void locate_from_rsp(struct walk *s, int64_t height, int16_t saved_rbp)
{
	if (height <= 0)
		return;
	s->rule.base_register = DWARF_RSP;
	s->rule.offset = (int32_t)height;
	s->rule.saved_rbp = saved_rbp;
}

/* Whether V8 holds the return address in a register, or has yet to call for its frame. */
static inline bool locate_in_v8(struct walker *w, uint64_t code)
{
	struct walk *s = &w->walk;
	const bool is_lea_to_rsp = (code & 0x3ffffd) == 0x248d48;
	const uint64_t rest =
		is_lea_to_rsp ? code >> 8 * (2 + operand_length(code >> 16)) % 64 : code;

	if ((rest & 0xfff8ff) == PUSH_THEN_RETURN) {
		s->rule.flags |= RULE_RETURN_IN_REGISTER;
		s->rule.extra_register = DWARF_R8 + (rest >> 8 & 7);
	} else if (!walk_peek(w, s->pc - ((code & 0xffff) == 0xbc49 ? 5 : 15)) ||
		   !starts_baseline_code(s->loaded)) {
		return false;
	}
	locate_from_rsp(s, 8, REGISTER_KEPT);
	return true;
}

/* Turns a rule by rbp into one by rsp, where the code at an exact pc calls for that. */
CHECKED_ONCE int read_ahead(struct walker *w)
{
	REQUIRE(w);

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
	} else if ((code & 0xffff) == JUMP_BY_POINTER) {
		if (walk_peek(w, s->pc - LEA_LENGTH) && starts_ffi_closure(s->loaded))
			locate_from_rsp(s, 8, REGISTER_KEPT);
	} else if (!locate_in_v8(w, code)) {
		s->ahead.address = s->pc;
		s->ahead.branch_target = 0;
		s->ahead.rise = s->ahead.lacks_frame = false;
		REPEAT(MAX_INSTRUCTIONS_AHEAD, read_instruction_ahead, w);
		if (s->ahead.lacks_frame)
			locate_from_rsp(s, s->ahead.rise, REGISTER_KEPT);
	}
	return 0;
}
