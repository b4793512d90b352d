// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The two ends of each time that a target spends off the CPU. */
#pragma once

#include "bpf/sleeps/deferred.h"

static inline void describe_switch_in(struct switch_in_record *record, enum record_kind kind,
				      struct task_struct *task, uint64_t now)
{
	*record = (struct switch_in_record){ { now, task_pid(task), task_tid(task), kind, 0,
					       switch_count(task) } };
	take_waker(task, &record->waker);
}

static inline void send_switch_in(void *ctx, struct task_struct *task, uint64_t now)
{
	struct switch_in_record record;

	describe_switch_in(&record, RECORD_SWITCH_IN, task, now);
	/* User space counts this loss, as a sleep that has no end. */
	send_record(ctx, &record, sizeof(record));
	if (settings.is_urgent)
		ring_doorbell();
}

/* Returns whether user space has heard of the sleep's start, and so must hear of its end. */
static inline bool end_sleep(struct task_struct *task, uint64_t now)
{
	struct deferred_sleep *sleep = defers_sleeps() ? find_deferred_sleep(task) : NULL;

	if (sleep)
		weigh_deferred_sleep(task, sleep, now);
	return !sleep;
}

/*
 * Returns the walker for the stack of the thread that leaves, if that is wanted now. It is still
 * the current task, with its LBR and its memory in place. Not inlined, to keep the walk's stack
 * small.
 */
static __noinline struct walker *begin_switch(uint64_t *args)
{
	struct task_struct *previous = (void *)args[1], *next = (void *)args[2];
	const uint32_t state = args[3];
	const bool is_preempted = (bool)args[0] || !state;
	const bool is_sleep = !(state & TASK_DEAD) && !(settings.only_futexes && is_preempted);
	const uint32_t pid = is_sleep ? sleeper_pid(previous) : 0;
	const bool is_next_target = sleeper_pid(next);

	if (!is_running || !(pid || is_next_target))
		return NULL;

	const uint64_t now = bpf_ktime_get_ns();
	const bool tells_end = is_next_target && end_sleep(next, now);
	struct walker *w = NULL;

	if (pid && !(defers_sleeps() && defer_sleep(previous, now, is_preempted)))
		w = begin_stack_at(now, previous, pid, RECORD_SWITCH_OUT, 0);
	if (!w) {
		if (tells_end)
			send_switch_in(args, next, now);
		return NULL;
	}
	if (tells_end)
		describe_switch_in(&w->successor, RECORD_SWITCH, next, now);
	w->record.cpu_time = previous->se.sum_exec_runtime;
	w->record.is_preempted = is_preempted;
	w->record.has_tracer_frames = true;
	take_snapshot(w, previous);
	if (settings.only_futexes)
		send_arguments(args, w, user_state(previous), CONVENTION_SYSCALL);
	return w;
}

SEC("?tp_btf/sched_switch")
int on_switch(uint64_t *args)
{
	struct walker *w = begin_switch(args);

	if (w)
		finish_stack(args, w, USER_PART | (settings.only_futexes ? 0 : CACHED_KERNEL_PART),
			     &next_switch);
	return 0;
}

/* Returns the walker for the sleep's stack, if that is wanted. Not inlined, as above. */
static __noinline struct walker *send_deferred_sleep(void *ctx, struct task_struct *task,
						     struct deferred_sleep *sleep)
{
	/* It has no weight yet if the kernel skipped on_switch. */
	if (!sleep->weight && !weigh_deferred_sleep(task, sleep, bpf_ktime_get_ns()))
		return NULL;

	struct sleep_record record = { .start = sleep->start,
				       .weight = sleep->weight,
				       .cpu = sleep->cpu,
				       .is_preempted = sleep->is_preempted };

	take_waker(task, &record.waker);
	unlock(&sleep->owner);

	struct walker *w = begin_stack(task, sleeper_pid(task), RECORD_SWITCH_OUT, 0);

	if (!w)
		return NULL;
	record.head = w->record.head;
	record.head.kind = RECORD_SLEEP;
	if (send_record(ctx, &record, sizeof(record)))
		return w;
	count(&counters.buffer_full);
	unlock(&w->is_busy);
	return NULL;
}

/* The LBR is not read, since it may still hold the calls of the thread that ran before. */
static __always_inline int resume(void *ctx, void *next_programs)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct deferred_sleep *sleep = task->pid ? find_deferred_sleep(task) : NULL;
	struct walker *w = sleep ? send_deferred_sleep(ctx, task, sleep) : NULL;

	if (!w)
		return 0;
	w->record.has_tracer_frames = true;
	finish_stack(ctx, w, USER_PART | KERNEL_PART, next_programs);
	return 0;
}

/* From Linux 6.16. Its argument says whether another thread ran meanwhile. */
SEC("?raw_tp")
int on_tracepoint_resume(const uint64_t *args)
{
	return (bool)args[0] ? resume((void *)args, &next_tracepoint) : 0;
}

/* Before that, on finish_task_switch. */
SEC("?kprobe")
int on_kprobe_resume(void *ctx)
{
	return resume(ctx, &next_kprobe);
}
