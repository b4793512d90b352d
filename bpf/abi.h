// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What the BPF programs and user space hand to each other. */
#pragma once

#include "bpf/sleeps/weight.h"
#include "bpf/walk/state.h"

#define MAX_KERNEL_FRAMES 127
#define CACHED_KERNEL_STACKS 32
#define DEFERRED_SLEEP_SLOTS (1 << 16)
#define MAX_PIDS (1 << 22)
#define MAX_SYSCALLS 1024
#define MAX_TRACEPOINTS 16
#define TASK_NAME_SIZE 16
#define PAGE_BYTES 4096

/* Settings, fixed before loading so that the verifier drops what is not needed. */

enum target_kind {
	TARGET_ALL,
	TARGET_PIDS,
	TARGET_COMM,
	TARGET_CGROUP,
};

struct settings {
	uint32_t sources; /* enum walk_source bits; 0 takes the sampled address only */
	uint32_t cpu_count, spare_walkers;
	uint32_t rules_per_walker; /* in its cache; a power of two */
	uint32_t trail_count;
	uint32_t pid_namespace; /* the inode of ours, or 0 if that is the first one */
	uint32_t target_kind;
	uint32_t ignored_pid; /* our own, where recording it would cause more events */
	uint32_t lbr_depth;
	uint64_t cgroup_id;
	uint64_t comm[TASK_NAME_SIZE / 8];
	int64_t lbr_state_offset; /* from a CPU's run queue to its cpu_hw_events; 0 if unknown */
	bool keeps_lone_stacks, keeps_waker_stacks, is_urgent;
	bool sends_arguments, only_futexes, may_defer_sleeps;
	struct sleep_filter sleeps;
	uint32_t sample_bytes;		       /* of --memory: between samples; 0 lets it adapt */
	uint64_t slower_than;		       /* nanoseconds */
	uint16_t syscall_events[MAX_SYSCALLS]; /* an event's index plus one */
	uint16_t tracepoint_events[MAX_TRACEPOINTS];
};

/* An event's sig_data holds its index and these. Unlike a BPF cookie, it is inherited. */
#define EVENT_INDEX_MASK 0xffff
#define EVENT_HAS_BRANCHES (1 << 16)
#define EVENT_IS_SOFTWARE (1 << 17)

/* Tables of 64-bit words, in pages that fit the largest object of BPF's allocator. */

#define TABLE_PAGE_WORDS 498

struct table_page_key {
	uint32_t table, page;
};

struct table_page {
	uint64_t words[TABLE_PAGE_WORDS];
};

/* One entry of a process's table of mappings, which is ordered by address. */
struct loaded_mapping {
	uint64_t start, end;
	uint64_t base;	       /* the address that its rule table counts from */
	uint32_t table;	       /* of rules; 0 if `kind` applies throughout */
	uint16_t kind;	       /* an enum rule_kind */
	uint16_t is_permanent; /* only an exec can unmap it */
	/* A word of the build id and where it lies: the proof that this binary is still there. */
	uint64_t witness_address, witness;
};

#define MAPPING_WORDS (sizeof(struct loaded_mapping) / sizeof(uint64_t))

struct loaded_process {
	uint32_t generation;
	uint32_t table, mapping_count;
	uint32_t has_rootless_stacks; /* a copy of a stack that ends outside code would not help */
};

/* A binary whose rules are loaded, so that BPF can recognise a mapping of it by itself. */
struct file_key {
	uint64_t inode, size;
};

struct known_file {
	struct loaded_mapping mapping; /* in the file's own addresses */
	uint64_t address_of_offset_0;  /* as its code segment counts */
};

/* Records. */

enum record_kind {
	RECORD_SAMPLE,
	RECORD_SWITCH_OUT,
	RECORD_WAKING,
	RECORD_SWITCH_IN,
	RECORD_STACK_PIECE,
	RECORD_BRANCHES, /* a piece_record of LBR entries, before the sample with the same time */
	RECORD_RUNTIME_FRAMES, /* these two are in runtime/abi.h */
	RECORD_RUNTIME_NOTE,
	RECORD_CALL, /* these two are in calls/abi.h */
	RECORD_FREE,
	RECORD_SLEEP,
	RECORD_SWITCH, /* a switch_in_record, joined to the RECORD_SWITCH_OUT that made way */
};

enum record_form {
	FORM_NO_USER_STACK,
	FORM_WALKED,
	FORM_COPIED,
};

struct record_head {
	uint64_t time;
	uint32_t pid, tid; /* in the profiler's namespace */
	uint16_t kind, event;
	uint32_t switch_count;
};

/*
 * The last user words of FORM_COPIED. The bytes come before, as pieces with the same time. Any
 * words before these are frames that were walked already, and the copy starts at the next one.
 */
struct copy_words {
	uint64_t registers[GENERAL_REGISTERS + 1];
	uint64_t address, size;
	/* The bytes at the pc, which no file has if they are generated. Zeros if unreadable. */
	uint64_t code[COPIED_CODE_WORDS];
	uint32_t known_registers, first_step;
};

#define COPY_WORDS (sizeof(struct copy_words) / sizeof(uint64_t))
#define MAX_USER_WORDS (MAX_WORDS + COPY_WORDS)
#define RECORD_WORDS (MAX_USER_WORDS + MAX_KERNEL_FRAMES + 2 * MAX_BRANCHES + MAX_DEPTH)

/* Only the words in use are sent: user, kernel, pairs of call site and target, then the chain. */
struct stack_record {
	struct record_head head;
	uint64_t period;
	uint64_t cpu_time; /* at a switch, the thread's so far */
	char comm[TASK_NAME_SIZE];
	uint32_t woken_tid; /* at a waking */
	uint32_t generation, sequence, joins;
	uint16_t held_count, user_count, chain_count;
	uint8_t kernel_count, branch_count;
	uint8_t form, end;
	bool is_preempted, has_tracer_frames;
	uint64_t words[RECORD_WORDS];
};

#define MAX_COPY_SPAN (2 << 20)
#define MAX_COPY_PAGES 64

/* Pages that are not resident are left out. */
struct piece_record {
	struct record_head head;
	uint32_t offset, size;
	uint8_t bytes[PAGE_BYTES];
};

struct waker {
	uint32_t pid, tid;
	char comm[TASK_NAME_SIZE]; /* empty if the waker is unknown */
};

struct waker_slot {
	uint64_t woken; /* the kernel's own id of that thread */
	struct waker waker;
};

struct switch_in_record {
	struct record_head head;
	struct waker waker;
};

/* A sleep that has just ended. Its stack follows, as a RECORD_SWITCH_OUT with the same time. */
struct sleep_record {
	struct record_head head;
	struct waker waker;
	uint64_t start, weight;
	uint32_t cpu;
	bool is_preempted;
};

/* The sleeps that the task iterator lists. One that was not deferred counts as starting at 0. */
struct sleep_starts {
	uint64_t first, last;
};

/* What the task iterator says of a thread that is off the CPU. */
struct sleeper_record {
	uint32_t pid, tid, switch_count;
	uint8_t kernel_count;
	bool has_user_stack, is_foreign, is_preempted;
	uint64_t start;
	uint64_t registers[GENERAL_REGISTERS + 1];
	uint64_t stack_top, thread_pointer;
	uint64_t kernel[MAX_KERNEL_FRAMES];
};

struct counters {
	uint64_t buffer_full, busy, throttled, dropped_wakers;
	uint64_t foreign_filter; /* LBR reads that another user's filter had emptied */
};
