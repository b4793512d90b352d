// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Whether the code that wakes a thread is working for the current one, or only interrupts it. */
#pragma once

#include "bpf/take_stack.h"

/* An interrupt has no thread: it only borrows the CPU from `task`. */
static inline bool is_interrupt(struct task_struct *task, const void *kernel_local,
				uint64_t *scratch)
{
	const uint64_t address = as_number(kernel_local, scratch);

	if (!task->pid || address - as_number(task->stack, scratch) >= THREAD_SIZE)
		return true;
	/* One that strikes in user mode uses the thread's stack, outside any system call. */
	return has_user_stack(task) && (int64_t)user_state(task)->orig_ax < 0;
}

/*
 * A packet for this machine, by loopback or veth, is delivered by a soft interrupt that its sender
 * runs before the system call returns. From the sending until the delivery ends, or until a real
 * interrupt comes between, whatever that CPU wakes is woken by the sender.
 */
struct delivery {
	uint64_t sender; /* a thread, or 0 */
	uint64_t scratch;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct delivery);
} deliveries SEC(".maps");

static inline struct delivery *this_delivery(void)
{
	const uint32_t only = 0;

	return bpf_map_lookup_elem(&deliveries, &only);
}

static inline bool is_delivering_own_packet(const struct task_struct *task)
{
	const struct delivery *delivery = this_delivery();

	return delivery && delivery->sender && delivery->sender == (uint64_t)task->pid;
}

SEC("?raw_tp")
int on_delivery_start(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct delivery *delivery = this_delivery();

	if (delivery && !is_interrupt(task, ctx, &delivery->scratch))
		delivery->sender = task->pid;
	return 0;
}

SEC("?raw_tp")
int on_delivery_end(void)
{
	struct delivery *delivery = this_delivery();

	if (delivery)
		delivery->sender = 0;
	return 0;
}
