// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Where most sleeps are not wanted, only their start is noted. A sleeping thread's stack does not
 * change, so it can be taken when the thread runs again and the sleep's length is known.
 */
#pragma once

#include "bpf/sleeps/waking.h"

struct deferred_sleep {
	uint64_t owner; /* the kernel's own id of the thread; 0 if the slot is free */
	uint64_t start;
	uint64_t weight; /* once it has ended, and is wanted */
	uint32_t cpu;
	bool is_preempted;
};

/* A thread that finds its slot taken has its stack taken at once. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct deferred_sleep));
} deferred_sleeps SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct ruler);
} rulers SEC(".maps");

/* Set once one of the programs that end a deferred sleep is attached. */
bool can_defer;

static inline bool defers_sleeps(void)
{
	return settings.may_defer_sleeps && can_defer;
}

static inline struct sleep_filter sleep_filter(void)
{
	return (struct sleep_filter){ settings.sleeps.minimum, settings.sleeps.period };
}

static inline struct deferred_sleep *sleep_slot(const struct task_struct *task)
{
	const uint32_t index = (uint32_t)task->pid % DEFERRED_SLEEP_SLOTS;

	return bpf_map_lookup_elem(&deferred_sleeps, &index);
}

static inline struct deferred_sleep *find_deferred_sleep(const struct task_struct *task)
{
	struct deferred_sleep *sleep = sleep_slot(task);

	return sleep && sleep->owner == (uint64_t)task->pid ? sleep : NULL;
}

static inline bool defer_sleep(const struct task_struct *task, uint64_t now, bool is_preempted)
{
	struct deferred_sleep *sleep = sleep_slot(task);

	if (!sleep)
		return false;

	const uint64_t owner = __sync_val_compare_and_swap(&sleep->owner, 0, task->pid);

	if (owner && owner != (uint64_t)task->pid)
		return false;
	/* The kernel skipped the end of the last one, as it does while it is busy with BPF. */
	if (owner && now - sleep->start >= shortest_whole_sleep(sleep_filter()))
		count(&counters.busy);
	sleep->start = now;
	sleep->weight = 0;
	sleep->cpu = bpf_get_smp_processor_id();
	sleep->is_preempted = is_preempted;
	return true;
}

/* Returns whether the sleep is wanted. If not, its slot is free again. */
static inline bool weigh_deferred_sleep(const struct task_struct *task,
					struct deferred_sleep *sleep, uint64_t now)
{
	const uint32_t only = 0;
	struct ruler *ruler = bpf_map_lookup_elem(&rulers, &only);

	if (ruler)
		sleep->weight = weigh_sleep(sleep_filter(), ruler, now - sleep->start);
	if (sleep->weight)
		return true;
	take_waker(task, NULL);
	unlock(&sleep->owner);
	return false;
}
