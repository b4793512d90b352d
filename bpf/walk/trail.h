// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Part of the walker: the evidence for stitching. A stuck walk may take its root from the thread's
 * last stack if the two share a return address in the same slot, and every older return address of
 * that stack is still in its place. User space does the joining.
 *
 * The including file defines walk_trail(w), which gives the thread's trail, or NULL.
 */
#pragma once

#include "bpf/walk/walk.h"

/* Counts `join.index` down to the slot at `join.slot`, and on through the older ones. */
LOOP_BODY(check_older_slot, struct walker, w)
{
	struct walk *s = &w->walk;
	const struct trail *trail = walk_trail(w);

	if (!trail || !s->join.index)
		return LOOP_STOP;

	const struct stack_slot slot = trail->slots[--s->join.index % MAX_DEPTH];

	if (!s->join.holds) {
		if (slot.address != s->join.slot)
			return LOOP_GO_ON;
		s->held_count = s->join.index + s->has_candidate;
	}
	s->join.holds = load_candidate(w, slot.address) && s->candidate.value == slot.value;
	return s->join.holds ? LOOP_GO_ON : LOOP_STOP;
}

CHECKED_ONCE int walk_join_trail(struct walker *w)
{
	REQUIRE(w);

	struct walk *s = &w->walk;
	const struct trail *trail = walk_trail(w);

	if (!trail || !trail->sequence || s->has_guessed || !confirm_slot(w))
		return false;
	/* The oldest slot that is known: the caller's if a rule names it, else our own. */
	s->join.slot = s->has_candidate ? s->candidate.address
					: s->slots[(s->depth - 1) % MAX_DEPTH].address;
	s->join.index = trail->depth;
	s->join.holds = false;
	REPEAT(MAX_DEPTH, check_older_slot, w);
	if (!s->join.holds || s->held_count + s->depth > MAX_DEPTH) {
		s->held_count = 0;
		return false;
	}
	s->end = END_JOINED;
	s->leaves_trail = true;
	return true;
}

LOOP_BODY(append_slot, struct walker, w)
{
	struct walk *s = &w->walk;
	struct trail *trail = walk_trail(w);

	if (!trail || s->join.index <= 1)
		return LOOP_STOP;
	trail->slots[trail->depth++ % MAX_DEPTH] = s->slots[--s->join.index % MAX_DEPTH];
	return LOOP_GO_ON;
}

/* Makes this stack the thread's trail, if its slots are sure. Returns its sequence, or 0. */
CHECKED_ONCE int walk_leave_trail(struct walker *w, uint32_t sequence)
{
	REQUIRE(w);

	struct walk *s = &w->walk;
	struct trail *trail = walk_trail(w);
	/* Two rules that led from a searched slot to the LBR's next entries confirm it too. */
	const bool is_confirmed = !s->is_adrift || s->steps_since_search >= 2 || confirm_slot(w);

	if (!trail || !is_confirmed || s->had_rival || s->has_guessed)
		return 0;
	if (s->end != END_JOINED) {
		/* An older stack that has its root is worth more than a newer one that lacks it. */
		if (s->end != END_ROOT && trail->sequence && trail->is_rooted)
			return 0;
		trail->is_rooted = s->end == END_ROOT;
	}
	trail->sequence = sequence;
	trail->depth = s->held_count;
	s->join.index = s->depth;
	REPEAT(MAX_DEPTH, append_slot, w);
	return (int)sequence;
}
