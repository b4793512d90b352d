// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Hands a stack over to its runtime's program. That is reached by a tail call, and so has a stack
 * and a verifier's budget of its own. It is loaded only once some process needs it.
 */
#pragma once

#include "bpf/live_walker.h"

/* Where stacks are taken. A tail call needs a program, and a table, of the caller's own kind. */
#define FOR_EACH_HOOK(X)                 \
	X(sample, "perf_event")          \
	X(waking, "tp_btf/sched_waking") \
	X(switch, "tp_btf/sched_switch") \
	X(uprobe, "uprobe")              \
	X(kprobe, "kprobe")              \
	X(sysret, "tp_btf/sys_exit")     \
	X(syscall, "tp_btf/sys_enter")   \
	X(tracepoint, "raw_tp")

#define DEFINE_NEXT_PROGRAMS(hook, section)            \
	struct {                                       \
		__uint(type, BPF_MAP_TYPE_PROG_ARRAY); \
		__uint(max_entries, MAX_RUNTIMES);     \
		__type(key, uint32_t);                 \
		__type(value, uint32_t);               \
	} next_##hook SEC(".maps");

FOR_EACH_HOOK(DEFINE_NEXT_PROGRAMS)

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1 << 15);
	__type(key, struct runtime_key);
	__type(value, struct loaded_runtime);
} runtimes SEC(".maps");

bool has_runtimes;

static inline bool try_runtime(struct walker *w, uint64_t inode_or_pid, uint64_t size)
{
	const struct runtime_key key = { inode_or_pid, size };
	const struct loaded_runtime *runtime = bpf_map_lookup_elem(&runtimes, &key);

	if (!runtime)
		return false;
	w->runtime.key = key;
	w->runtime.bias = runtime->bias;
	w->runtime.program = runtime->program;
	w->runtime.walks_itself = runtime->walks_itself;
	return true;
}

/* User space hears of a new process only after a while, so its file or its parent may have to tell.
 */
CHECKED_ONCE int find_runtime(struct walker *w)
{
	if (!w)
		return false;

	struct task_struct *task = bpf_get_current_task_btf(), *parent = task->real_parent;
	const struct inode *file = task->mm->exe_file->f_inode;

	w->exec_id = exec_id_of(task);
	w->runtime.thread_pointer = task->thread.fsbase;
	if (try_runtime(w, file->i_ino, file->i_size)) {
		w->runtime.bias += task->mm->start_code;
		return true;
	}
	return try_runtime(w, w->record.head.pid, 0) ||
	       (parent->self_exec_id == task->self_exec_id && try_runtime(w, task_pid(parent), 0));
}

/* Returns only if the runtime's program is not loaded. */
static __always_inline void hand_over(void *ctx, struct walker *w, void *next_programs)
{
	as_number(ctx, &w->runtime.ctx);
	bpf_tail_call(ctx, next_programs, w->runtime.program);
	w->runtime.ctx = 0;
}
