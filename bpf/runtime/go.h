// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Part of the walker: Go's switches between a goroutine's stack and its thread's system stack. */
#pragma once

#include "bpf/walk/caller.h"

/* Offsets in Go's `g`, which have not changed since Go 1.5. */
#define GO_G_M 48
#define GO_G_SCHED_SP 56
#define GO_G_SCHED_PC 64

/* False with `read_failed` clear means that the thread runs no goroutine. */
static inline bool find_goroutine(struct walker *w)
{
	struct walk *s = &w->walk;

	s->read_failed = true;
	if (!walk_peek(w, s->thread_pointer - 8) || !walk_peek(w, s->loaded + GO_G_M) ||
	    !walk_peek(w, s->loaded + s->rule.offset))
		return false;

	const uint64_t goroutine = s->loaded;

	if (!goroutine) {
		s->read_failed = false;
		return false;
	}
	if (!walk_peek(w, goroutine + GO_G_SCHED_SP) || !s->loaded)
		return false;
	s->goroutine.sp = s->loaded;
	if (!walk_peek(w, goroutine + GO_G_SCHED_PC))
		return false;
	s->goroutine.pc = s->loaded;
	return true;
}

/* It fails as find_goroutine does. */
CHECKED_ONCE int restore_goroutine(struct walker *w)
{
	REQUIRE(w);

	struct walk *s = &w->walk;

	if (!s->goroutine.sp && !find_goroutine(w))
		return false;
	s->registers[DWARF_RSP] = s->goroutine.sp;
	s->known_registers = 1 << DWARF_RSP;
	/* The saved pc may be a function's first instruction, which is no return address. */
	s->candidate = (struct stack_slot){ 0, s->goroutine.pc + 1 };
	/* The runtime knows only the newest switch: asking again would go in circles. */
	s->thread_pointer = s->goroutine.sp = 0;
	return true;
}

/*
 * Where C has called back into Go, the goroutine's own stack tells of the switch before that. A
 * rule with no addend says that nothing does.
 */
CHECKED_ONCE int note_older_switch(struct walker *w)
{
	REQUIRE(w);

	struct walk *s = &w->walk;
	const uint64_t sp = s->registers[DWARF_RSP] + s->rule.addend;

	s->goroutine.sp = s->rule.addend && walk_load(w, sp - 8) ? sp : 0;
	s->goroutine.pc = s->loaded;
	s->thread_pointer = 0;
	return 0;
}
