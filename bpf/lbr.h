// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Reads the LBR call stack of the current thread. */
#pragma once

#include "bpf/task.h"

#define X86_BR_CALL_STACK (1 << 16)
#define LEGACY_CALL_STACK (1 << 9)
#define ARCH_LBR_CALL_STACK (1 << 3)
#define ARCH_LBR_BRANCH_KINDS (0x7f << 16)
#define BRANCH_BYTES (MAX_BRANCHES * sizeof(struct walk_branch))

/* Where each CPU's cpu_hw_events is, as its last LBR sample showed. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, uint64_t);
} seen_lbr_states SEC(".maps");

static inline uint64_t *seen_lbr_state(void)
{
	const uint32_t only = 0;

	return bpf_map_lookup_elem(&seen_lbr_states, &only);
}

/*
 * The driver's state for this CPU. Naming the per-CPU variable needs CONFIG_KALLSYMS_ALL, so it is
 * found by its distance from the run queue.
 */
static inline const struct cpu_hw_events *lbr_state(struct task_struct *task)
{
	if (settings.lbr_state_offset && bpf_core_field_exists(task->se.cfs_rq))
		return (const void *)((uint64_t)BPF_CORE_READ(task, se.cfs_rq, rq) +
				      settings.lbr_state_offset);

	const uint64_t *seen = seen_lbr_state();

	return seen ? (const void *)*seen : NULL;
}

/* A rival that fails to get the LBR still leaves its software filter, which drops every call. */
static inline void check_filter(const struct cpu_hw_events *state)
{
	const uint64_t filter = BPF_CORE_READ(state, br_sel);

	if (filter && !(filter & X86_BR_CALL_STACK))
		count(&counters.foreign_filter);
}

static inline uint32_t read_sampled_branches(struct bpf_perf_event_data *ctx,
					     struct walk_branch *branches)
{
	const long size = bpf_read_branch_records(ctx, branches, BRANCH_BYTES, 0);
	const struct bpf_perf_event_data_kern *kernel_ctx = (const void *)ctx;
	uint64_t *seen = seen_lbr_state();

	if (seen && !*seen && size >= 0)
		*seen = (uint64_t)BPF_CORE_READ(kernel_ctx, data, br_stack) -
			bpf_core_field_offset(struct cpu_hw_events, lbr_stack);
	if (size > 0)
		return (uint64_t)size / sizeof(*branches);
	check_filter(lbr_state(bpf_get_current_task_btf()));
	return 0;
}

/* Only the architectural register has bits from 16 up. In the legacy one, bit 3 drops calls. */
static inline bool is_call_stack_mode(uint64_t control)
{
	return control &
	       (control & ARCH_LBR_BRANCH_KINDS ? ARCH_LBR_CALL_STACK : LEGACY_CALL_STACK);
}

/*
 * A snapshot always returns a full set of entries. Past the true count they are stale, and may be
 * another process's. With no call-stack event on the CPU, all of them are.
 */
static inline uint32_t snapshot_once(struct task_struct *task, struct walk_branch *branches)
{
	const long size = bpf_get_branch_snapshot(branches, BRANCH_BYTES, 0);
	const struct cpu_hw_events *state = lbr_state(task);

	if (size <= 0 || !state ||
	    BPF_CORE_READ(state, lbr_users) <= BPF_CORE_READ(state, lbr_pebs_users))
		return 0;

	const uint64_t control = BPF_CORE_READ(state, lbr_sel, config);
	const uint64_t returned = (uint64_t)size / sizeof(*branches);
	const uint64_t valid = BPF_CORE_READ(state, lbr_stack.nr);

	if (!is_call_stack_mode(control))
		return 0;
	/* Only a kernel that returns the true count returns fewer than the LBR holds. */
	if (returned < settings.lbr_depth)
		return returned;
	if (!valid)
		check_filter(state);
	return valid < returned ? valid : returned;
}

/* A uprobe's program can be preempted between the snapshot and the count. */
static inline uint32_t snapshot_branches(struct task_struct *task, struct walk_branch *branches)
{
	for (int attempt = 0; attempt < 3; attempt++) {
		const uint64_t preemptions = *(const volatile unsigned long *)&task->nivcsw;
		const uint32_t count = snapshot_once(task, branches);

		if (*(const volatile unsigned long *)&task->nivcsw == preemptions)
			return count;
	}
	return 0;
}
