// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* --timed: notes when each call begins, and takes the stack of a slow one as it ends. */
#pragma once

#include "bpf/calls/call.h"

#define GO_STACK_END_OFFSET 8 /* in a goroutine's `g`, which r14 points to */

static inline void open_call(const struct call_key *key, struct open_call *call,
			     struct call_counters *counts)
{
	count(&counts->entered);
	call->start = bpf_ktime_get_ns();
	bpf_map_update_elem(&open_calls, key, call, BPF_ANY);
}

static inline bool is_open(const struct call_key *key, const struct open_call *call)
{
	const struct open_call *opened = bpf_map_lookup_elem(&open_calls, key);

	return opened && opened->return_addr == call->return_addr;
}

/* Returns a walker if the call was slow. `call` is room to work in, with the result filled in. */
static inline struct walker *close_call(void *ctx, const struct call_key *key,
					struct open_call *call, struct call_counters *counts)
{
	const uint64_t now = bpf_ktime_get_ns(), result = call->values.result;
	const uint32_t has_result = call->values.has_result;
	const struct open_call *opened = bpf_map_lookup_elem(&open_calls, key);

	/* An entry with another return address was left behind by an earlier call. */
	if (!opened || opened->return_addr != call->return_addr)
		return NULL;

	const uint64_t duration = now - opened->start;

	call->values = opened->values;
	call->values.result = result;
	call->values.has_result = has_result;
	bpf_map_delete_elem(&open_calls, key);
	count(&counts->returned);
	if (duration < settings.slower_than)
		return NULL;
	return begin_weighed_stack(ctx, key->event, duration, &call->values);
}

static __noinline struct walker *time_function(struct cpu_state *ctx, uint64_t result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct call_counters *counts = counters_of_target(task);
	const union site_role role = { bpf_get_attach_cookie(ctx) };
	const enum site_way way = way_of(role, ctx->flags);

	if (!counts || !(way & (role.enters | role.leaves)))
		return NULL;

	struct call_key key = { task->pid, ctx->sp + role.height, task->tgid, role.event };
	struct open_call call = { .return_addr = read_user_word(key.frame) };

	/* A goroutine moves between threads, and its stack moves as it grows. */
	if (role.convention == CONVENTION_GO) {
		key.owner = ctx->r14;
		key.frame -= read_user_word(key.owner + GO_STACK_END_OFFSET);
	}
	if ((way & role.enters) && !(role.is_in_loop && is_open(&key, &call))) {
		read_arguments(&call.values, ctx, role.convention);
		open_call(&key, &call, counts);
	}
	if (!(way & role.leaves))
		return NULL;
	call.values.has_result = role.result < GENERAL_REGISTERS;
	call.values.result = result;
	return close_call(ctx, &key, &call, counts);
}

SEC("?uprobe")
int on_uprobe_timed(struct cpu_state *ctx)
{
	const union site_role role = { bpf_get_attach_cookie(ctx) };
	const bool has_result = role.leaves && role.result < GENERAL_REGISTERS;
	const uint64_t result = has_result ? read_user_register(role.result) : 0;

	return finish_call(ctx, time_function(ctx, result), USER_PART, &next_uprobe);
}

/* The kernel's own return probes are safe, and run once the return address is off the stack. */
static __noinline struct walker *time_kernel_function(struct cpu_state *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct call_counters *counts = counters_of_target(task);
	const union site_role role = { bpf_get_attach_cookie(ctx) };
	const struct call_key key = { task->pid, ctx->sp + role.height, task->tgid, role.event };
	struct open_call call = { .values = { .result = ctx->ax, .has_result = true } };

	if (!counts)
		return NULL;
	if (role.leaves)
		return close_call(ctx, &key, &call, counts);
	read_arguments(&call.values, ctx, CONVENTION_C);
	open_call(&key, &call, counts);
	return NULL;
}

SEC("?kprobe")
int on_kprobe_timed(struct cpu_state *ctx)
{
	return finish_call(ctx, time_kernel_function(ctx), USER_PART | KERNEL_PART, &next_kprobe);
}

/* `result` is NULL as the call begins. */
static inline struct walker *time_syscall(void *ctx, const uint64_t *result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	uint64_t number = syscall_number(task);

	barrier_var(number);

	const uint32_t event = number < MAX_SYSCALLS ? settings.syscall_events[number] : 0;
	struct call_counters *counts = event ? counters_of_target(task) : NULL;

	if (!counts)
		return NULL;

	const struct call_key key = { task->pid, 0, task->tgid, event - 1 };
	struct open_call call = { 0 };

	if (result) {
		call.values = (struct call_values){ .result = *result, .has_result = true };
		return close_call(ctx, &key, &call, counts);
	}
	read_arguments(&call.values, user_state(task), CONVENTION_SYSCALL);
	open_call(&key, &call, counts);
	return NULL;
}

SEC("?tp_btf/sys_enter")
int open_syscall(void *ctx)
{
	time_syscall(ctx, NULL);
	return 0;
}

static __noinline struct walker *close_syscall(void *ctx, uint64_t result)
{
	return time_syscall(ctx, &result);
}

SEC("?tp_btf/sys_exit")
int on_sysret_timed(uint64_t *args)
{
	return finish_call(args, close_syscall(args, args[1]), USER_PART, &next_sysret);
}
