// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The few kernel structures that the programs read. libbpf finds their real offsets. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* BPF nests few calls, so `inline` must be no mere hint. */
#undef __always_inline
#define __always_inline __inline__ __attribute__((always_inline))
#define inline __always_inline

/* This layout is the ABI, and must not be relocated: a program's context holds one. */
struct cpu_state {
	uint64_t r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	uint64_t orig_ax, ip, cs, flags, sp, ss;
};

struct bpf_perf_event_data {
	struct cpu_state regs;
	uint64_t sample_period;
};

#define USER_CS_64 0x33
#define THREAD_SIZE (32 * 1024) /* at most */
#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000
#define TASK_DEAD 0x80

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct xol_area {
	unsigned long vaddr;
};

struct uprobes_state {
	struct xol_area *xol_area;
};

struct mm_struct {
	unsigned long start_code, start_stack;
	struct file *exe_file;
	struct uprobes_state uprobes_state;
};

struct inode {
	unsigned long i_ino;
	long long i_size;
};

struct file {
	struct inode *f_inode;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_pgoff;
	struct file *vm_file;
};

struct return_instance {
	unsigned long stack, orig_ret_vaddr;
	struct return_instance *next;
};

struct uprobe_task {
	struct return_instance *return_instances;
};

struct kernfs_node {
	uint64_t id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct cfs_rq {
	struct rq *rq;
};

struct sched_entity {
	struct cfs_rq *cfs_rq;
	uint64_t sum_exec_runtime;
};

struct thread_struct {
	unsigned long fsbase;
};

struct task_struct {
	unsigned int __state, flags;
	int pid, tgid;
	unsigned int in_execve : 1;
	void *stack;
	struct mm_struct *mm;
	struct task_struct *group_leader, *real_parent;
	struct pid *thread_pid;
	struct css_set *cgroups;
	struct uprobe_task *utask;
	struct sched_entity se;
	struct thread_struct thread;
	unsigned long nvcsw, nivcsw;
	uint64_t start_time, self_exec_id;
	int on_cpu, exit_state;
	char comm[16];
};

struct perf_event_attr {
	uint64_t sig_data;
};

struct hw_perf_event {
	uint64_t interrupts;
};

struct perf_event {
	struct perf_event_attr attr;
	struct hw_perf_event hw;
};

struct perf_branch_stack {
	uint64_t nr;
};

struct perf_sample_data {
	struct perf_branch_stack *br_stack;
};

struct bpf_perf_event_data_kern {
	struct perf_sample_data *data;
	struct perf_event *event;
};

struct er_account {
	uint64_t config;
};

struct cpu_hw_events {
	int lbr_users, lbr_pebs_users;
	struct perf_branch_stack lbr_stack;
	struct er_account *lbr_sel;
	uint64_t br_sel;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
