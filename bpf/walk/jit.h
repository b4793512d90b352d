// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Part of the walker: what can be told of generated code, which has no rules and no file. */
#pragma once

#include "bpf/walk/ahead.h"

#define POP_RBP_THEN_RETURN 0xc35d

/* Whether the bytes before an address in generated code can be a call. */
static inline bool may_follow_call(struct walker *w, uint64_t return_addr)
{
	return !walk_peek(w, return_addr - 8) || ends_in_call(w->walk.loaded);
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

/* Where a call returns to the end of a stub, that shows its frame: with no rbp, or with only that.
 */
static inline void locate_in_stub(struct walk *s, uint64_t code)
{
	if ((code & 0xffff) == POP_RBP_THEN_RETURN &&
	    s->registers[DWARF_RBP] == s->registers[DWARF_RSP])
		locate_from_rsp(s, 16, -16);
	else
		locate_from_rsp(s, height_in_stub(code), REGISTER_KEPT);
}

/* As locate_by_rule, for generated code: it keeps rbp, unless what it runs next says not. */
CHECKED_ONCE int locate_in_jit(struct walker *w)
{
	REQUIRE(w);

	struct walk *s = &w->walk;

	assume_frame_pointer(s);
	if (s->pc_is_exact)
		read_ahead(w);
	else if (walk_peek(w, s->pc))
		locate_in_stub(s, s->loaded);

	const bool is_located = locate_by_rule(w);

	/* rbp was never promised to be an address, so a failed read is no missing page. */
	s->read_failed = false;
	s->rule.kind = RULE_JIT;
	return is_located;
}

static inline bool returns_to_compiled_code(struct walker *w, uint64_t return_addr)
{
	walk_find_rule(w, return_addr - 1);
	return w->walk.rule.origin == ORIGIN_UNWIND_DATA;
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
	/* A copy may have no code to read ahead in, so what a call leaves on top is a doubt. */
	walk_find_rule(w, top - 1);
	return top == s->registers[DWARF_RBP] || s->rule.kind != RULE_UNMAPPED;
}
