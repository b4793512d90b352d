// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Runs the walker on the current thread, with the thread's trail. */
#pragma once

#include "bpf/learn_mapping.h"

#define MAX_HANDOVER_COPIES 256

static inline void hold_trail(struct walker *w, const struct task_struct *task)
{
	const uint64_t owner = w->exec_id + ((uint64_t)task->pid << 40);

	if (w->trail_slot != UINT32_MAX)
		return;

	w->trail_slot = (uint32_t)task->pid % settings.trail_count;

	struct trail_slot *slot = held_trail_slot(w);

	if (!slot || !try_lock(&slot->is_busy)) {
		w->trail_slot = UINT32_MAX;
	} else if (slot->owner != owner) {
		slot->owner = owner;
		slot->trail.sequence = slot->copies_left = slot->trail.is_rooted = 0;
	}
}

/* Whether the walk ran into code that user space may know more of. */
static inline bool lacks_rules(const struct walker *w)
{
	/* A return address in no known mapping may be in a library that has just been loaded. */
	return w->walk.end == END_PENDING ||
	       (w->walk.end == END_BAD_ADDRESS && !w->process.has_rootless_stacks);
}

static inline struct trail_slot *stitching_slot(const struct walker *w)
{
	return settings.sources & USE_STITCH ? held_trail_slot(w) : NULL;
}

/* False if there is no more to take than the sampled address. */
static inline bool can_walk(struct walker *w)
{
	const struct cpu_state *state = user_state(bpf_get_current_task_btf());
	struct stack_record *record = &w->record;

	record->form = FORM_WALKED;
	w->window_size = w->walk.stack_top = 0;
	if (settings.sources && (uint16_t)state->cs == USER_CS_64)
		return true;
	record->generation = GENERATION_CURRENT;
	record->words[0] = step_word(STEP_LEAF, 0, state->ip);
	record->user_count = 1;
	record->end = settings.sources ? END_FOREIGN : END_NOT_WALKED;
	return false;
}

CHECKED_ONCE int begin_walk(struct walker *w)
{
	REQUIRE(w);

	struct task_struct *task = bpf_get_current_task_btf();
	const struct cpu_state *state = user_state(task);
	struct walk *walk = &w->walk;
	const uint32_t pid = w->record.head.pid; /* Linux 6.1 takes a key only from the stack */
	const struct loaded_process *process = bpf_map_lookup_elem(&processes, &pid);

	w->process = process ? *process : (struct loaded_process){ 0 };
	w->exec_id = exec_id_of(task);
	w->cache_owner = w->exec_id ^ (uint64_t)w->process.table << 40;
	w->seen_witness = 0;
	w->used_learned = w->needs_copy = false;
	find_return_hooks(w, task);
	copy_registers(walk->registers, state);
	walk->pc = state->ip;
	walk->known_registers = (1 << GENERAL_REGISTERS) - 1;
	walk->stack_top = stack_top(task, state->sp);
	walk->thread_pointer = task->thread.fsbase;
	walk->sources = settings.sources;
	walk_start(w, STEP_LEAF);
	return 0;
}

/* For a walk that is no longer sure. Returns whether it goes on by a guess. */
static inline bool stitch_or_guess(struct walker *w)
{
	struct walk *walk = &w->walk;

	if ((settings.sources & USE_STITCH) && (walk->leaves_trail || walk->end != END_ROOT))
		hold_trail(w, bpf_get_current_task_btf());

	struct trail_slot *slot = stitching_slot(w);

	if (slot && walk_is_stuck(walk) && (slot->trail.is_rooted || !slot->copies_left) &&
	    walk_join_trail(w))
		w->record.joins = slot->trail.sequence;
	/* After a copy, only user space's trail may have the root, until a walk reaches it. */
	if (slot && slot->copies_left && walk->end == END_LBR) {
		slot->copies_left--;
		w->missing_pc = 0;
		w->needs_copy = true;
		return false;
	}
	return walk_is_stuck(walk) && walk_start_guessing(w);
}

static inline void end_walk(struct walker *w)
{
	struct trail_slot *slot = w->needs_copy ? NULL : stitching_slot(w);
	struct stack_record *record = &w->record;
	const struct walk *walk = &w->walk;

	if (slot && lacks_rules(w))
		slot->copies_left = MAX_HANDOVER_COPIES;
	else if (slot && walk->leaves_trail)
		record->sequence = walk_leave_trail(w, ++slot->last_sequence ?: 1);
	if (slot && walk->end == END_ROOT)
		slot->copies_left = 0;
	w->needs_copy |= lacks_rules(w);
	record->generation = w->used_learned ? GENERATION_LEARNED : w->process.generation;
	record->user_count = walk->word_count;
	record->held_count = walk->held_count;
	record->end = walk->end;
}

/* Returns whether to walk on: by guessing, or from the leaf again with a mapping just learned. */
CHECKED_ONCE int resume_walk(struct walker *w)
{
	if (!w)
		return false;
	if (!w->walk.may_guess && stitch_or_guess(w))
		return true;
	end_walk(w);
	if (!w->needs_copy || !w->may_learn || !learn_mapping(w))
		return false;
	w->may_learn = false;
	begin_walk(w);
	return true;
}

/* A sure walk and a guessing one, and both again. */
#define MAX_RESUMPTIONS 3

/* Sets `needs_copy` if rules are missing. */
static inline void walk_thread(struct walker *w)
{
	w->may_learn = true;
	begin_walk(w);
	for (int round = 0; round <= MAX_RESUMPTIONS; round++) {
		walk_on(w);
		if (!resume_walk(w))
			break;
	}
}
