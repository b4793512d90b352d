// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Notes who wakes each target, for when it next runs. */
#pragma once

#include "bpf/calls/futex.h"
#include "bpf/sleeps/waking_context.h"

#define WAKER_SLOTS 4096

/* A collision loses only a waker's name. */
struct waker_slot wakers[WAKER_SLOTS];

SEC("?tp_btf/sched_waking")
int on_waking(uint64_t *args)
{
	struct task_struct *woken = (void *)args[0], *task = bpf_get_current_task_btf();

	if (!sleeper_pid(woken))
		return 0;

	struct waker_slot *slot = &wakers[(uint32_t)woken->pid % WAKER_SLOTS];
	const bool is_thread =
		!is_interrupt(task, args, &slot->woken) || is_delivering_own_packet(task);

	slot->waker = (struct waker){ .comm = "[interrupt]" };
	if (is_thread) {
		slot->waker.pid = task_pid(task);
		slot->waker.tid = task_tid(task);
		copy_comm(slot->waker.comm, task);
	}
	slot->woken = woken->pid;
	if (!settings.keeps_waker_stacks)
		return 0;

	/* Only a target shows its user stack. Any other waker goes by the woken one's ids. */
	const uint32_t pid = is_thread ? target_pid(task) : 0;

	if (!pid && settings.only_futexes)
		return 0;

	struct walker *w =
		begin_stack(pid ? task : woken, pid ?: task_pid(woken), RECORD_WAKING, 0);

	if (!w)
		return 0;
	w->record.woken_tid = task_tid(woken);
	w->record.has_tracer_frames = true;
	if (pid)
		take_snapshot(w, task);
	finish_stack(args, w, (settings.only_futexes ? 0 : KERNEL_PART) | (pid ? USER_PART : 0),
		     &next_waking);
	return 0;
}

/* Leaves `waker` as it is if the thread was not woken, but only preempted. It may be NULL. */
static inline void take_waker(const struct task_struct *task, struct waker *waker)
{
	struct waker_slot *slot = &wakers[(uint32_t)task->pid % WAKER_SLOTS];

	if (slot->woken == (uint32_t)task->pid) {
		if (waker)
			*waker = slot->waker;
		slot->woken = 0;
	}
}
