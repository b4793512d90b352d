// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The walker: one frame at a time, by CFI where a rule exists, by the LBR through code that has
 * none, and by frame pointers where the code keeps them. It is compiled twice. BPF runs it on the
 * live thread, and user space on copies of stacks.
 *
 * The including file first includes bpf/loop.h. It defines `struct walker`, with members
 * `struct walk walk` and `record.words`, and these:
 *
 *   walk_load(w, address)     reads a word of the stack into walk.loaded; false if it cannot
 *   walk_peek(w, address)     the same for memory elsewhere
 *   walk_find_rule(w, pc)     sets walk.rule
 *   walk_word_at_hand(w, address, &word), walk_rule_at_hand(w, pc)
 *                             as walk_load and walk_find_rule, but false unless it is cheap, and
 *                             the rule is of mapped code
 *   walk_unhook(w)            undoes a return probe's change to walk.candidate
 *   walk_step_by_runtime(w)   only with WALKS_WITH_RUNTIME: see runtime/step.h
 */
#pragma once

#include "bpf/runtime/go.h"
#include "bpf/walk/jit.h"
#include "bpf/walk/stride.h"

#ifdef WALKS_WITH_RUNTIME
static inline bool walk_step_by_runtime(struct walker *w);
#define is_in_runtime_code(s, pc) ((pc) - (s)->runtime_code.start < (s)->runtime_code.size)
#else
#define walk_step_by_runtime(w) false
#define is_in_runtime_code(s, pc) false
#endif

static inline int finish(struct walk *s, enum walk_end end)
{
	s->end = end;
	return LOOP_STOP;
}

/* Makes the candidate the current frame, if it lies in code. The registers are the caller's. */
static inline int enter_frame(struct walker *w, enum step_kind kind)
{
	struct walk *s = &w->walk;
	const uint64_t address = s->candidate.value;

	if (s->depth >= MAX_DEPTH)
		return finish(s, END_DEPTH);
	s->pc = address;
	s->entered_by = kind;
	s->words_before_frame = s->word_count;
	s->pc_is_exact = kind == STEP_LEAF || kind == STEP_INTERRUPTED;
	if (is_in_runtime_code(s, address) && (kind == STEP_RUNTIME || s->pc_is_exact)) {
		s->rule = (struct rule){ .kind = RULE_JIT };
		add_frame(w, kind, s->candidate, s->matched_branch);
		return LOOP_GO_ON;
	}
	/* A function may end in a call, so that its return address lies in the next one. */
	walk_find_rule(w, address - !s->pc_is_exact);
	if (kind != STEP_LEAF && s->rule.kind == RULE_UNMAPPED)
		return finish(s, END_BAD_ADDRESS);
	if (s->rule.kind == RULE_JIT && !s->pc_is_exact && kind != STEP_CFI &&
	    !may_follow_call(w, address) && !is_hotspot_return_entry(w, address))
		return finish(s, END_NOT_A_CALL);

	add_frame(w, kind, s->candidate, s->matched_branch);
	return LOOP_GO_ON;
}

static inline int leave_frame(struct walker *w, enum step_kind kind)
{
	if (w->walk.rule.flags & RULE_INTERRUPTS)
		kind = STEP_INTERRUPTED;
	restore_registers(w);
	return enter_frame(w, kind);
}

/*
 * step_by_rule has enter_frame and leave_frame inlined, because a call can cost more than the whole
 * step where the kernel uses return thunks. Rare steps call these two, which keeps the code small.
 */
CHECKED_ONCE int enter_candidate(struct walker *w, enum step_kind kind)
{
	REQUIRE(w);
	return enter_frame(w, kind);
}

CHECKED_ONCE int step_to_candidate(struct walker *w, enum step_kind kind)
{
	REQUIRE(w);
	return leave_frame(w, kind);
}

/* No call leads into a signal handler, so the LBR cannot vouch for its return address. */
static inline bool candidate_is_signal_frame(struct walker *w)
{
	const struct rule own = w->walk.rule;

	walk_find_rule(w, w->walk.candidate.value - 1);

	const bool is_signal_frame = w->walk.rule.kind == RULE_SIGNAL;

	w->walk.rule = own;
	return is_signal_frame;
}

static inline int end_without_caller(struct walk *s)
{
	if (s->has_rival)
		return finish(s, END_AMBIGUOUS);
	if (s->hit_search_limit)
		return finish(s, END_SEARCH_LIMIT);
	if (s->read_failed)
		return finish(s, END_UNREADABLE);
	if (s->rule.kind == RULE_JIT)
		return finish(s, END_JIT);
	if (s->rule.kind == RULE_NO_BINARY)
		return finish(s, END_NO_BINARY);
	if (s->rule.kind == RULE_UNSUPPORTED)
		return finish(s, END_UNSUPPORTED_RULE);
	if (s->sources & USE_LBR)
		return finish(s, END_LBR);
	if (!(s->sources & USE_CFI))
		return finish(s, END_NO_FRAME_POINTER);
	return finish(s, rule_is_stated(&s->rule) ? END_UNSUPPORTED_RULE : END_NO_RULE);
}

/* Generated code is taken to keep rbp, unless the LBR or the stack shows that it does not. */
CHECKED_ONCE int step_out_of_jit(struct walker *w)
{
	REQUIRE(w);

	struct walk *s = &w->walk;
	bool is_framed = (s->sources & USE_FP) && locate_in_jit(w);

	if (is_framed) {
		match_branch(w);
		if (s->matched_branch == s->next_branch && s->matched_branch < MAX_BRANCHES) {
			s->is_adrift = false;
			return step_to_candidate(w, STEP_JIT);
		}
	}
	if (search_branches(w, is_framed ? s->candidate.address : 0))
		return step_to_candidate(w, STEP_SEARCH);
	if (!is_framed)
		return end_without_caller(s);

	/* The code itself has shown where its return address is. */
	if (s->rule.base_register != DWARF_RBP)
		return step_to_candidate(w, STEP_FP);

	const struct rule framed = s->rule;
	const bool is_guess = s->pc_is_exact && seems_frameless(w);

	s->rule = framed;
	s->has_guessed |= is_guess;
	return step_to_candidate(w, is_guess ? STEP_GUESS : STEP_JIT);
}

/* Leaves a frame for which no rule can vouch. Returns LOOP_STOP, or enters the caller. */
CHECKED_ONCE int step_by_evidence(struct walker *w)
{
	REQUIRE(w);

	struct walk *s = &w->walk;

	/* From an unsure slot, a match with a later entry may be only a stale copy. */
	if (s->has_candidate && s->matched_branch < MAX_BRANCHES &&
	    (s->matched_branch == s->next_branch || confirm_slot(w))) {
		s->steps_since_search++;
		s->leaves_trail = true;
		return step_to_candidate(w, STEP_LBR);
	}
	/* The rule and the LBR disagree, or the LBR has ended. Only a sure slot can go further. */
	if (s->has_candidate && confirm_slot(w)) {
		if (vouched_step(s))
			return step_to_candidate(w, vouched_step(s));
		if (candidate_is_signal_frame(w))
			return step_to_candidate(w, STEP_LBR);
	} else if (search_branches(w, 0)) {
		s->leaves_trail = true;
		return step_to_candidate(w, STEP_SEARCH);
	}
	return end_without_caller(s);
}

/* Such code may call by jumping, so the LBR's older entries are of no use. */
static inline int step_by_runtime(struct walker *w)
{
	w->walk.next_branch = w->walk.branch_count;
	if (!confirm_slot(w) || !walk_step_by_runtime(w))
		return finish(&w->walk, END_RUNTIME);
	return enter_candidate(w, STEP_RUNTIME);
}

#define STEP_NEEDS_EVIDENCE 2

/* Returns LOOP_GO_ON if it has entered the caller, LOOP_STOP, or STEP_NEEDS_EVIDENCE. */
CHECKED_ONCE int step_by_rule(struct walker *w)
{
	REQUIRE(w);

	struct walk *s = &w->walk;

	s->has_candidate = locate_by_rule(w);
	if (s->has_candidate && s->next_branch < s->branch_count) {
		if (returns_from(&s->branches[s->next_branch % MAX_BRANCHES], s->candidate.value))
			s->matched_branch = s->next_branch;
		else
			match_branch(w);
	}

	const enum step_kind kind = vouched_step(s);

	/* The LBR's word counts for more than that of analysis. */
	if (!s->has_candidate || !kind || s->is_adrift ||
	    (kind == STEP_CODE && s->matched_branch < MAX_BRANCHES))
		return STEP_NEEDS_EVIDENCE;
	return leave_frame(w,
			   kind == STEP_FP && s->matched_branch < MAX_BRANCHES ? STEP_LBR : kind);
}

static inline int step(struct walker *w)
{
	struct walk *s = &w->walk;

	s->matched_branch = MAX_BRANCHES;
	s->has_candidate = s->read_failed = s->hit_search_limit = false;
	switch (s->rule.kind) {
	case RULE_ROOT:
		return finish(s, END_ROOT);
	case RULE_UNMAPPED:
	case RULE_PENDING:
		return finish(s, END_PENDING);
	case RULE_JIT:
		return is_in_runtime_code(s, s->pc) ? step_by_runtime(w) : step_out_of_jit(w);
	case RULE_SIGNAL:
		if (!confirm_slot(w) || !restore_signal_context(w))
			return end_without_caller(s);
		return enter_candidate(w, STEP_INTERRUPTED);
	case RULE_GO_SWITCH:
		if (!restore_goroutine(w))
			return finish(s, s->read_failed ? END_UNREADABLE : END_ROOT);
		return enter_candidate(w, STEP_CFI);
	case RULE_GO_CALLBACK:
		note_older_switch(w);
		break;
	case RULE_CLONE:
		if (register_is_known(s, DWARF_RAX) && !s->registers[DWARF_RAX])
			return finish(s, END_ROOT);
		break;
	}

	const int result = step_by_rule(w);

	return result == STEP_NEEDS_EVIDENCE ? step_by_evidence(w) : result;
}

/* Starts at `pc`: the leaf, or where another walk left off. Fill in the input first. */
static inline void walk_start(struct walker *w, enum step_kind kind)
{
	struct walk *s = &w->walk;

	s->depth = s->word_count = s->held_count = s->next_branch = 0;
	s->goroutine.sp = 0;
	s->leaves_trail = s->may_guess = s->has_guessed = s->has_candidate = false;
	s->is_adrift = s->has_rival = s->had_rival = false;
	s->matched_branch = MAX_BRANCHES;
	s->candidate = (struct stack_slot){ 0, s->pc };
	s->end = END_DEPTH;
	if (!(s->sources & USE_LBR))
		s->branch_count = 0;
	enter_candidate(w, kind);
}

/* Whether the walk ended in a frame that something else might still get it out of. */
static inline bool walk_is_stuck(const struct walk *s)
{
	return s->end != END_ROOT && s->end != END_JOINED && s->end != END_DEPTH &&
	       s->end != END_PENDING && s->end != END_BAD_ADDRESS && s->end != END_NOT_A_CALL &&
	       s->end != END_RUNTIME;
}

/* A run of guesses is believed once it has led to a frame with a sure caller, or to an end. */
static inline bool bears_out_guess(const struct walk *s)
{
	return s->end == END_ROOT || s->end == END_PENDING || s->end == END_DEPTH ||
	       s->depth > s->depth_after_guess;
}

static inline int take_back_guess(struct walk *s)
{
	if (!s->before_guess.depth)
		return LOOP_STOP;
	s->depth = s->before_guess.depth;
	s->word_count = s->before_guess.word_count;
	return finish(s, s->before_guess.end);
}

/* The last resort: rbp may still be the frame pointer of this function, or of some older one. */
CHECKED_ONCE int guess_caller(struct walker *w)
{
	REQUIRE(w);

	struct walk *s = &w->walk;

	if (s->before_guess.depth && bears_out_guess(s)) {
		s->has_guessed = true;
		s->before_guess.depth = 0;
	}
	/* Below the true stack pointer, rbp could lead to a frame that has been shown already. */
	if (!walk_is_stuck(s) || !confirm_slot(w))
		return take_back_guess(s);
	if (!s->before_guess.depth) {
		s->before_guess.depth = s->depth;
		s->before_guess.word_count = s->word_count;
		s->before_guess.end = s->end;
	}
	assume_frame_pointer(s);
	s->known_registers |= 1 << DWARF_RBP;
	s->matched_branch = MAX_BRANCHES;
	if (locate_by_rule(w) && step_to_candidate(w, STEP_GUESS) == LOOP_GO_ON) {
		s->depth_after_guess = s->depth;
		return LOOP_GO_ON;
	}
	if (s->end != END_DEPTH)
		return take_back_guess(s);
	s->has_guessed = true;
	return LOOP_STOP;
}

LOOP_BODY(advance, struct walker, w)
{
	if ((can_stride(&w->walk) && stride(w)) || step(w) == LOOP_GO_ON)
		return LOOP_GO_ON;
	return w->walk.may_guess ? guess_caller(w) : LOOP_STOP;
}

/* Goes on as far as it is sure, or after walk_start_guessing as far as it can. */
static inline void walk_on(struct walker *w)
{
	REPEAT(MAX_DEPTH, advance, w);
}

/* Returns whether a guess got the walk going again. */
static inline bool walk_start_guessing(struct walker *w)
{
	w->walk.before_guess.depth = 0;
	w->walk.may_guess = true;
	return (w->walk.sources & USE_FP) && guess_caller(w) == LOOP_GO_ON;
}
