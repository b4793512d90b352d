// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Lists the targets that are off the CPU now, for user space to take their stacks. */
#pragma once

#include "bpf/sleeps/deferred.h"

struct sleep_starts wanted_starts;
struct sleeper_record sleeper;

SEC("?iter/task")
int list_sleepers(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task || is_on_cpu(task) || task->exit_state)
		return 0;

	const struct deferred_sleep *deferred = defers_sleeps() ? find_deferred_sleep(task) : NULL;

	sleeper.start = deferred ? deferred->start : 0;
	sleeper.pid = sleeper_pid(task);
	if (!sleeper.pid || sleeper.start < wanted_starts.first ||
	    sleeper.start > wanted_starts.last)
		return 0;

	const struct cpu_state *state = user_state(task);

	sleeper.tid = task_tid(task);
	sleeper.switch_count = switch_count(task);
	sleeper.is_preempted = deferred ? deferred->is_preempted : !task->__state;
	sleeper.has_user_stack = has_user_stack(task);
	sleeper.is_foreign = (uint16_t)state->cs != USER_CS_64;
	sleeper.thread_pointer = task->thread.fsbase;
	sleeper.stack_top = stack_top(task, state->sp);
	copy_registers(sleeper.registers, state);
	sleeper.registers[DWARF_RIP] = state->ip;

	const long size = bpf_get_task_stack(task, sleeper.kernel, sizeof(sleeper.kernel), 0);

	sleeper.kernel_count =
		size > 0 && !settings.only_futexes ? (uint64_t)size / sizeof(uint64_t) : 0;
	bpf_seq_write(ctx->meta->seq, &sleeper, sizeof(sleeper));
	return 0;
}
