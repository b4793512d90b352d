// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Part of the walker: a shortcut through a run of ordinary frames, whose rules and words are at
 * hand. It gives what single steps would give, and leaves any frame that is not ordinary to them.
 */
#pragma once

#include "bpf/walk/lbr.h"
#include "bpf/walk/result.h"

/* The verifier follows every turn, so this trades the time to load for the time to walk. */
#define STRIDE_FRAMES 16
#define STRIDE_REGISTERS (CALLEE_SAVED | 1 << DWARF_RSP)

static inline bool is_ordinary(const struct rule *rule)
{
	return rule->kind == RULE_OFFSET && !rule->addend && !(rule->flags & ~RULE_KEEPS_FP) &&
	       (STRIDE_REGISTERS >> rule->base_register % GENERAL_REGISTERS & 1);
}

static inline bool can_stride(const struct walk *s)
{
	return is_ordinary(&s->rule) && vouched_step(s) && !s->is_adrift && !s->pc_is_exact &&
	       s->depth < MAX_DEPTH - STRIDE_FRAMES &&
	       (s->known_registers & STRIDE_REGISTERS) == STRIDE_REGISTERS;
}

static inline bool saved_at_hand(const struct walker *w, uint64_t cfa, int16_t saved,
				 uint64_t *value)
{
	return saved == REGISTER_KEPT ||
	       (saved != REGISTER_LOST && walk_word_at_hand(w, cfa + saved, value));
}

/* Changes nothing unless it enters the caller. */
static inline bool step_ordinarily(struct walker *w)
{
	struct walk *s = &w->walk;
	const uint64_t cfa = register_value(s, s->rule.base_register) + s->rule.offset;
	const bool has_branch = s->next_branch < s->branch_count;
	const enum step_kind kind = vouched_step(s);
	uint64_t address, rbp = s->registers[DWARF_RBP], rbx = s->registers[DWARF_RBX];

	if (kind != STEP_CFI && (!kind || has_branch || cfa <= s->registers[DWARF_RSP]))
		return false;
	if (!walk_word_at_hand(w, cfa - 8, &address) ||
	    !saved_at_hand(w, cfa, s->rule.saved_rbp, &rbp) ||
	    !saved_at_hand(w, cfa, s->rule.saved_rbx, &rbx) ||
	    (has_branch && !returns_from(&s->branches[s->next_branch % MAX_BRANCHES], address)) ||
	    !walk_rule_at_hand(w, address - 1))
		return false;
	s->registers[DWARF_RSP] = cfa;
	s->registers[DWARF_RBP] = rbp;
	s->registers[DWARF_RBX] = rbx;
	s->words_before_frame = s->word_count;
	s->entered_by = kind;
	add_frame(w, kind, (struct stack_slot){ cfa - 8, address },
		  has_branch ? s->next_branch : MAX_BRANCHES);
	return true;
}

/* Returns whether it went its whole length, so that another may follow at once. */
CHECKED_ONCE int stride(struct walker *w)
{
	REQUIRE(w);

	struct walk *s = &w->walk;
	int frames = 0;

	while (frames < STRIDE_FRAMES && is_ordinary(&s->rule) && step_ordinarily(w))
		frames++;
	if (!frames)
		return false;
	s->candidate = s->slots[(s->depth - 1) % MAX_DEPTH];
	s->pc = s->candidate.value;
	s->known_registers = STRIDE_REGISTERS;
	return frames == STRIDE_FRAMES;
}
