// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Part of the walker: out of the code by which LuaJIT leaves a trace. That runs on top of the
 * trace's spills, whose size it does not know. It finds the interpreter's frame as we do, in the
 * list of them that the running coroutine keeps.
 *
 * A rule's `addend` is where the list starts in a coroutine. That is in the base register, or with
 * an `offset` is loaded from there.
 */
#pragma once

#include "bpf/walk/state.h"

#define LUAJIT_FRAME_SIZE 80
#define LUAJIT_OLDER_FRAME 32 /* the link, in a frame */
#define LUAJIT_FRAME_FLAGS 3ULL
/* The handler's frame, and the most that a trace can spill. */
#define LUAJIT_MAX_EXIT_HEIGHT 2048
/* What the handler calls may enter the interpreter again. */
#define LUAJIT_MAX_NEWER_FRAMES 4

/* Takes the base register plus the rule's offset in `cfa`, and leaves the CFA there. */
CHECKED_ONCE int find_luajit_frame(struct walker *w)
{
	REQUIRE(w);

	struct walk *s = &w->walk;

	if (s->rule.offset && !walk_peek(w, s->cfa))
		return false;

	uint64_t link = (s->rule.offset ? s->loaded : s->cfa) + s->rule.addend;

	for (int i = 0; i <= LUAJIT_MAX_NEWER_FRAMES && walk_peek(w, link); i++) {
		const uint64_t frame = s->loaded & ~LUAJIT_FRAME_FLAGS;

		s->cfa = frame + LUAJIT_FRAME_SIZE;
		if (frame >= s->registers[DWARF_RSP])
			return frame - s->registers[DWARF_RSP] <= LUAJIT_MAX_EXIT_HEIGHT;
		link = frame + LUAJIT_OLDER_FRAME;
	}
	return false;
}
