// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Part of the walker: what can be told of generated code, which has no rules and no file. */
#pragma once

#include "bpf/walk_rule.h"

/* Whether the bytes before an address in generated code can be a call. */
static inline bool may_follow_call(struct walker *w, uint64_t return_addr)
{
	if (!walk_peek(w, return_addr - 8))
		return true;

	const uint64_t bytes = w->walk.loaded;

#define INDIRECT_CALL_AT(distance) (((bytes >> (64 - 8 * (distance))) & 0x38ff) == 0x10ff)
	return (uint8_t)(bytes >> 24) == 0xe8 || INDIRECT_CALL_AT(2) || INDIRECT_CALL_AT(3) ||
	       INDIRECT_CALL_AT(4) || INDIRECT_CALL_AT(6) || INDIRECT_CALL_AT(7) ||
	       INDIRECT_CALL_AT(8);
#undef INDIRECT_CALL_AT
}

/*
 * Java's interpreter calls by pushing this address and jumping. The code there takes its stack
 * pointer back from -0x10(%rbp): directly, or in newer releases as an offset in rcx.
 */
static inline bool is_hotspot_return_entry(struct walker *w, uint64_t return_addr)
{
	return walk_peek(w, return_addr) &&
	       (w->walk.loaded == 0xf045c748f0658b48 || w->walk.loaded == 0xcd648d48f04d8b48);
}

/* At the end of a frameless stub, such as Python 3.12's: call *%reg; add $N, %rsp; ret */
static inline uint32_t height_in_stub(uint64_t code)
{
	if ((code & 0xf8ff) == 0xd0ff)
		code >>= 16;
	return (code & 0xff80ffffff) == 0xc300c48348 ? 8 + (code >> 24 & 0x7f) : 0;
}

/* How far the CFA is above rsp where this code is about to run, or 0 if rbp tells. */
static inline uint32_t height_by_code(uint64_t code, bool is_exact)
{
	const uint32_t one = code & 0xff, three = code & 0xffffff;
	const bool sets_rbp = three == 0xe58948 || three == 0xec8b48;
	const bool pushes_rbp = one == 0x55, returns = one == 0xc3 || one == 0xc2;

	if (is_exact && (sets_rbp || pushes_rbp || returns))
		return sets_rbp ? 16 : 8;
	return height_in_stub(code);
}

/* As locate_by_rule, for generated code: it keeps rbp, unless its next instructions say otherwise.
 */
WALK_FUNCTION int locate_in_jit(struct walker *w)
{
	WALK_CHECK(w);

	struct walk *s = &w->walk;
	const uint32_t height = walk_peek(w, s->pc) ? height_by_code(s->loaded, s->pc_is_exact) : 0;

	assume_frame_pointer(s);
	if (height) {
		s->rule.base_register = DWARF_RSP;
		s->rule.offset = (int32_t)height;
		s->rule.saved_rbp = REGISTER_KEPT;
	}

	const bool is_located = locate_by_rule(w);

	/* rbp was never promised to be an address, so a failed read is no missing page. */
	s->read_failed = false;
	s->rule.kind = RULE_JIT;
	return is_located;
}

static inline bool returns_to_compiled_code(struct walker *w, uint64_t return_addr)
{
	walk_find_rule(w, return_addr - 1);
	return w->walk.rule.flags & RULE_IS_CFI;
}

/*
 * The sign of frameless generated code that compiled code has called: both the top of the stack and
 * the candidate return there. Deep inside a runtime's own frames, the top is often just stale.
 */
static inline bool seems_frameless(struct walker *w)
{
	struct walk *s = &w->walk;
	const bool sees_code = walk_peek(w, s->pc);

	if (s->registers[DWARF_RBP] == s->registers[DWARF_RSP])
		return false;
	if (!walk_load(w, s->registers[DWARF_RSP]))
		return true;

	const uint64_t top = s->loaded;

	if (sees_code)
		return returns_to_compiled_code(w, s->candidate.value) &&
		       returns_to_compiled_code(w, top);
	/* A copy may have no code to tell a prologue by, so what one leaves on top is a doubt. */
	walk_find_rule(w, top - 1);
	return top == s->registers[DWARF_RBP] || s->rule.kind != RULE_UNMAPPED;
}
