// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The two ends of each time that a target spends off the CPU. */
#pragma once

#include "bpf/sleeps/deferred.h"

/* Not inlined, so that its record is not on the stack under the walk. */
static __noinline void send_switch_in(void *ctx, struct task_struct *task)
{
	const uint32_t pid = sleeper_pid(task);

	if (!pid || !is_running)
		return;

	struct switch_in_record record = { { bpf_ktime_get_ns(), pid, task_tid(task),
					     RECORD_SWITCH_IN, 0, switch_count(task) } };

	take_waker(task, &record.waker);
	/* User space counts this loss, as a sleep that has no end. */
	send_record(ctx, &record, sizeof(record));
	if (settings.is_urgent)
		ring_doorbell();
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

	if (!defers_sleeps())
		send_switch_in(args, next);
	if ((state & TASK_DEAD) || (settings.only_futexes && is_preempted) || !is_running)
		return NULL;

	const uint32_t pid = sleeper_pid(previous);

	if (pid && defers_sleeps() && defer_sleep(previous, is_preempted))
		return NULL;

	struct walker *w = begin_stack(previous, pid, RECORD_SWITCH_OUT, 0);

	if (!w)
		return NULL;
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
	struct sleep_record record = { 0 };

	take_waker(task, &record.waker);
	if (!end_deferred_sleep(sleep, &record))
		return NULL;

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

	if (!task->pid)
		return 0;

	struct deferred_sleep *sleep = find_deferred_sleep(task);

	if (!sleep) {
		send_switch_in(ctx, task);
		return 0;
	}

	struct walker *w = send_deferred_sleep(ctx, task, sleep);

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
