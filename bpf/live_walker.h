// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What the walker needs in order to run on the current thread: its memory, and its trail. */
#pragma once

#include "bpf/live_rules.h"

static inline uint64_t exec_id_of(const struct task_struct *task)
{
	return task->group_leader->start_time + task->self_exec_id;
}

/* Reads on to the end of the page, since one large read costs little more than a small one. */
CHECKED_ONCE int move_window(struct walker *w, uint64_t address)
{
	REQUIRE(w);

	uint64_t size = PAGE_BYTES - address % PAGE_BYTES;

	if (w->walk.stack_top - address < size)
		size = w->walk.stack_top - address;
	if (size < 8)
		size = 8;
	barrier_var(size);
	w->window_size = 0;
	if (size > PAGE_BYTES || bpf_probe_read_user(w->piece.bytes, size, (const void *)address))
		return false;
	w->window_start = address;
	w->window_size = size - 7;
	return true;
}

static inline bool walk_word_at_hand(const struct walker *w, uint64_t address, uint64_t *word)
{
	const uint64_t offset = address - w->window_start;
	/* A cast in the load itself would make clang read it byte by byte. */
	const uint64_t *place = (const void *)&w->piece.bytes[offset % PAGE_BYTES];

	if (offset >= w->window_size)
		return false;
	*word = *place;
	return true;
}

static inline bool walk_load(struct walker *w, uint64_t address)
{
	/* Starting a little lower brings in the registers that are saved under a return address. */
	const uint64_t lead =
		address % PAGE_BYTES >= 64 && address % PAGE_BYTES <= PAGE_BYTES - 8 ? 64 : 0;

	return (address - w->window_start < w->window_size || move_window(w, address - lead)) &&
	       walk_word_at_hand(w, address, &w->walk.loaded);
}

static inline bool walk_peek(struct walker *w, uint64_t address)
{
	return !bpf_probe_read_user(&w->walk.loaded, sizeof(uint64_t), (const void *)address);
}

LOOP_BODY(note_hook, struct walker, w)
{
	const struct return_instance *hook = (const void *)w->next_hook;

	if (!hook)
		return LOOP_STOP;
	w->hooks[w->hook_count++ % MAX_RETURN_HOOKS] =
		(struct stack_slot){ BPF_CORE_READ(hook, stack),
				     BPF_CORE_READ(hook, orig_ret_vaddr) };
	w->next_hook = (uint64_t)BPF_CORE_READ(hook, next);
	return LOOP_GO_ON;
}

static inline void find_return_hooks(struct walker *w, struct task_struct *task)
{
	w->trampoline = w->hook_count = 0;
	if (!bpf_core_field_exists(task->utask) || !task->utask)
		return;
	w->trampoline = BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);
	w->next_hook = (uint64_t)BPF_CORE_READ(task, utask, return_instances);
	REPEAT(MAX_RETURN_HOOKS, note_hook, w);
}

LOOP_BODY(try_hook, struct walker, w)
{
	const struct stack_slot *hook = &w->hooks[w->hook_index++ % MAX_RETURN_HOOKS];

	if (hook->address != w->walk.candidate.address)
		return LOOP_GO_ON;
	w->walk.candidate.value = hook->value;
	return LOOP_STOP;
}

CHECKED_ONCE int unhook_candidate(struct walker *w)
{
	REQUIRE(w);
	w->hook_index = 0;
	REPEAT(w->hook_count, try_hook, w);
	return 0;
}

static inline void walk_unhook(struct walker *w)
{
	if (w->walk.candidate.value == w->trampoline)
		unhook_candidate(w);
}

static inline struct trail_slot *held_trail_slot(const struct walker *w)
{
	const uint32_t index = w->trail_slot;

	return bpf_map_lookup_elem(&trails, &index);
}

static inline struct trail *walk_trail(const struct walker *w)
{
	struct trail_slot *slot = held_trail_slot(w);

	return slot ? &slot->trail : NULL;
}

#include "bpf/walk/trail.h"
