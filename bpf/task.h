// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Facts about a task: who it is, whether it is a target, and where its user stack lies. */
#pragma once

#include "bpf/maps.h"

#define MAX_NESTING 32

/* The number that the profiler's namespace gives to a struct pid, or 0. */
__noinline int local_number(uint64_t pid_address)
{
	const struct pid *pid = (const void *)pid_address;
	const uint32_t level = BPF_CORE_READ(pid, level);

	for (uint32_t i = 0; i < MAX_NESTING && i <= level; i++) {
		/* Without it, clang 18 and later make a loop that Linux 6.1 refuses. */
		barrier_var(i);

		const struct upid *upid =
			(const void *)(pid_address + bpf_core_field_offset(struct pid, numbers) +
				       (uint64_t)i * bpf_core_type_size(struct upid));

		if (BPF_CORE_READ(upid, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(upid, nr);
	}
	return 0;
}

static inline uint32_t task_tid(struct task_struct *task)
{
	if (!settings.pid_namespace)
		return task->pid;
	return local_number((uint64_t)BPF_CORE_READ(task, thread_pid));
}

static inline uint32_t task_pid(struct task_struct *task)
{
	if (!settings.pid_namespace)
		return task->tgid;
	return local_number((uint64_t)BPF_CORE_READ(task, group_leader, thread_pid));
}

static inline void copy_comm(char to[TASK_NAME_SIZE], const struct task_struct *task)
{
	const uint64_t *words = (const void *)task->comm;

	((uint64_t *)to)[0] = words[0];
	((uint64_t *)to)[1] = words[1];
}

static inline bool has_target_comm(const struct task_struct *task)
{
	const uint64_t *words = (const void *)task->comm;

	return words[0] == settings.comm[0] && words[1] == settings.comm[1];
}

__noinline int is_under_target_cgroup(uint64_t cgroup_address)
{
	const struct cgroup *cgroup = (const void *)cgroup_address;

	for (int i = 0; i < MAX_NESTING && cgroup; i++) {
		if (BPF_CORE_READ(cgroup, kn, id) == settings.cgroup_id)
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}

static inline bool is_target_pid(uint32_t pid)
{
	return target_pids[pid % MAX_PIDS / 64] >> (pid % 64) & 1;
}

/* The task's pid if it is a target, else 0. The idle task and other namespaces' have none. */
static inline uint32_t target_pid(struct task_struct *task)
{
	const uint32_t pid = task_pid(task);

	if (pid == settings.ignored_pid)
		return 0;
	switch (settings.target_kind) {
	case TARGET_PIDS:
		return is_target_pid(pid) ? pid : 0;
	case TARGET_COMM:
		return has_target_comm(task) || has_target_comm(task->group_leader) ? pid : 0;
	case TARGET_CGROUP:
		return is_under_target_cgroup((uint64_t)BPF_CORE_READ(task, cgroups, dfl_cgrp))
			       ? pid
			       : 0;
	default:
		return pid;
	}
}

static inline uint32_t switch_count(const struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

/* Its size differs between kernels. */
static inline bool is_on_cpu(const struct task_struct *task)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): every size has a case */
	return BPF_CORE_READ_BITFIELD(task, on_cpu);
}

static inline bool has_user_stack(struct task_struct *task)
{
	return task->mm && !(task->flags & (PF_KTHREAD | PF_IO_WORKER | PF_EXITING)) &&
	       !BPF_CORE_READ_BITFIELD(task, in_execve);
}

static inline const struct cpu_state *user_state(struct task_struct *task)
{
	return (const void *)bpf_task_pt_regs(task);
}

static inline void copy_registers(uint64_t to[GENERAL_REGISTERS], const struct cpu_state *from)
{
	to[DWARF_RAX] = from->ax;
	to[DWARF_RDX] = from->dx;
	to[DWARF_RCX] = from->cx;
	to[DWARF_RBX] = from->bx;
	to[DWARF_RSI] = from->si;
	to[DWARF_RDI] = from->di;
	to[DWARF_RBP] = from->bp;
	to[DWARF_RSP] = from->sp;
	to[DWARF_R8] = from->r8;
	to[DWARF_R8 + 1] = from->r9;
	to[DWARF_R8 + 2] = from->r10;
	to[DWARF_R8 + 3] = from->r11;
	to[DWARF_R8 + 4] = from->r12;
	to[DWARF_R8 + 5] = from->r13;
	to[DWARF_R8 + 6] = from->r14;
	to[DWARF_R8 + 7] = from->r15;
}

#define MAX_STACK_SIZE (16 << 20)

/* The end of the stack that `sp` is in, or 0. A thread's own block lies just above its stack. */
static inline uint64_t stack_top(const struct task_struct *task, uint64_t sp)
{
	const uint64_t first = task->mm->start_stack, thread_block = task->thread.fsbase;

	if (first - sp < MAX_STACK_SIZE)
		return first + 8;
	return task->pid != task->tgid && thread_block - sp < MAX_STACK_SIZE ? thread_block : 0;
}
