// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The entry points, here and in the included files. Each is loaded only if a capture needs it. */
#include "bpf/calls/memory.h"
#include "bpf/calls/timed.h"
#include "bpf/sleeps/listing.h"
#include "bpf/sleeps/switches.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* An NMI can strike as the kernel is entered or left, while the user's registers are not saved. */
static inline bool user_state_is_saved(struct task_struct *task, struct walker *w,
				       uint64_t kernel_sp)
{
	const uint64_t entry_area = 0xfffffe0000000000, entry_area_size = 1ULL << 39;

	const uint64_t saved = as_number(user_state(task), &w->number_scratch);

	return (int64_t)kernel_sp < 0 && kernel_sp - entry_area >= entry_area_size &&
	       kernel_sp - saved - 1 >= sizeof(struct cpu_state);
}

/* The piece is free until the walk begins. */
static inline void send_branches(struct bpf_perf_event_data *ctx, struct walker *w)
{
	uint64_t size = bpf_read_branch_records(ctx, w->piece.bytes, BRANCH_BYTES, 0);

	w->piece.head = w->record.head;
	w->piece.head.kind = RECORD_BRANCHES;
	w->piece.size = size;
	barrier_var(size);
	if (size <= BRANCH_BYTES)
		send_record(ctx, &w->piece, offsetof(struct piece_record, bytes) + size);
}

SEC("?perf_event")
int on_sample(struct bpf_perf_event_data *ctx)
{
	const struct bpf_perf_event_data_kern *kernel_ctx = (const void *)ctx;
	struct task_struct *task = bpf_get_current_task_btf();
	struct walker *w = begin_stack(task, target_pid(task), RECORD_SAMPLE, 0);

	if (!w)
		return 0;

	const struct perf_event *event = BPF_CORE_READ(kernel_ctx, event);
	const uint64_t tag = BPF_CORE_READ(event, attr.sig_data);
	unsigned parts = USER_PART;

	/* The kernel reports throttling only in an event's own ring, and these have none. */
	if (BPF_CORE_READ(event, hw.interrupts) == UINT64_MAX)
		count(&counters.throttled);
	w->record.head.event = tag & EVENT_INDEX_MASK;
	w->record.period = ctx->sample_period;
	if ((settings.sources & USE_LBR) && (tag & EVENT_HAS_BRANCHES))
		w->walk.branch_count = read_sampled_branches(ctx, w->walk.branches);
	else if (tag & EVENT_HAS_BRANCHES)
		send_branches(ctx, w);
	else if (tag & EVENT_IS_SOFTWARE)
		take_snapshot(w, task);
	if (!(ctx->regs.cs & 3))
		parts = KERNEL_PART | (user_state_is_saved(task, w, ctx->regs.sp) ? USER_PART : 0);
	finish_stack(ctx, w, parts, &next_sample);
	return 0;
}

/* Children of a target are targets. A pid that is used again by another's child is not. */
SEC("?tp_btf/sched_process_fork")
int on_fork(uint64_t *args)
{
	struct task_struct *parent = (void *)args[0], *child = (void *)args[1];

	if (child->pid != child->tgid)
		return 0;

	const uint32_t pid = task_pid(child);
	uint64_t *word = &target_pids[pid % MAX_PIDS / 64];
	const uint64_t bit = 1ULL << (pid % 64);

	if (pid && is_target_pid(task_pid(parent)))
		__sync_fetch_and_or(word, bit);
	else if (*word & bit)
		__sync_fetch_and_and(word, ~bit);
	return 0;
}

static __always_inline int take_hit(void *ctx, uint32_t event, enum call_convention convention,
				    unsigned parts, void *next_programs)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct walker *w = begin_stack(task, target_pid(task), RECORD_SAMPLE, event);

	if (!w)
		return 0;
	const bool is_kprobe = next_programs == &next_kprobe;

	/* A kprobe's kernel stack starts at its own registers. */
	w->record.has_tracer_frames = !is_kprobe;
	take_snapshot(w, task);
	if (settings.sends_arguments && convention != CONVENTION_UNKNOWN)
		send_arguments(ctx, w, is_kprobe ? ctx : user_state(task), convention);
	finish_stack(ctx, w, parts, next_programs);
	return 0;
}

SEC("?uprobe")
int on_uprobe(void *ctx)
{
	const union site_role role = { bpf_get_attach_cookie(ctx) };

	return take_hit(ctx, role.event, role.convention, USER_PART, &next_uprobe);
}

SEC("?kprobe")
int on_kprobe(void *ctx)
{
	return take_hit(ctx, (uint16_t)bpf_get_attach_cookie(ctx), CONVENTION_C,
			USER_PART | KERNEL_PART, &next_kprobe);
}

/*
 * Stepping over a probed instruction raises a debug exception, which stops the LBR until the PMU is
 * next restarted. A snapshot restarts it.
 */
SEC("?fentry/arch_uprobe_post_xol")
int after_uprobe_step(void)
{
	struct walk_branch unused;

	bpf_get_branch_snapshot(&unused, sizeof(unused), 0);
	return 0;
}

SEC("?tp_btf/sys_enter")
int on_syscall(uint64_t *args)
{
	const uint64_t number = args[1];
	const uint32_t event = number < MAX_SYSCALLS ? settings.syscall_events[number] : 0;

	/* A 32-bit process numbers its system calls differently. */
	if (!event || (uint16_t)user_state(bpf_get_current_task_btf())->cs != USER_CS_64)
		return 0;
	return take_hit(args, event - 1, CONVENTION_SYSCALL, USER_PART, &next_syscall);
}

/* Raw tracepoints need no tracefs, but take no cookie before Linux 6.10: hence a program each. */
#define TRACEPOINT(index)                                                                   \
	SEC("?raw_tp")                                                                      \
	int on_tracepoint_##index(void *ctx)                                                \
	{                                                                                   \
		return take_hit(ctx, settings.tracepoint_events[index], CONVENTION_UNKNOWN, \
				USER_PART | KERNEL_PART, &next_tracepoint);                 \
	}
#define FOUR_TRACEPOINTS(a, b, c, d) TRACEPOINT(a) TRACEPOINT(b) TRACEPOINT(c) TRACEPOINT(d)

FOUR_TRACEPOINTS(0, 1, 2, 3)
FOUR_TRACEPOINTS(4, 5, 6, 7)
FOUR_TRACEPOINTS(8, 9, 10, 11)
FOUR_TRACEPOINTS(12, 13, 14, 15)
