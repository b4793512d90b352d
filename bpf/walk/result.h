// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Part of the walker: notes the frames that it has found. */
#pragma once

#include "bpf/walk/state.h"

static inline void add_word(struct walker *w, uint64_t word)
{
	const uint64_t index = w->walk.word_count;

	if (index < MAX_WORDS) {
		w->record.words[index] = word;
		w->walk.word_count = index + 1;
	}
}

/* `branch` is the LBR entry that the frame returns from, or MAX_BRANCHES if there is none. */
static inline void add_frame(struct walker *w, enum step_kind kind, struct stack_slot slot,
			     uint32_t branch)
{
	struct walk *s = &w->walk;

	s->slots[s->depth++ % MAX_DEPTH] = slot;
	if (branch >= MAX_BRANCHES) {
		add_word(w, step_word(kind, 0, slot.value));
		return;
	}

	/* Entries that were passed over are dead: longjmp and exceptions leave them behind. */
	s->next_branch = branch + 1;
	/* Linux 6.1 forgets the check above if the index is spilled, so it is bounded again. */
	asm volatile("" : "+r"(branch));

	const struct walk_branch call = s->branches[branch % MAX_BRANCHES];

	add_word(w, step_word(kind, slot.value - call.call_site, slot.value));
	add_word(w, step_word(STEP_TARGET, 0, call.target));
}
