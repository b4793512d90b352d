/*
 * What BPF, perf's rings and perf.data files all yield: samples whose addresses are still those of
 * their process, and the changes to processes that give those addresses a meaning.
 * An event's pointers last until the sink returns.
 */
#pragma once

#include "bpf/runtime/item.h"
#include "model/sample.h"

/* x86-64 registers, by their DWARF numbers: rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8-r15, rip. */
#define REGISTER_COUNT 17

struct branch {
	uint64_t call_site, target;
};

/* As the kernel lays it out: `flags` holds the bit fields of struct perf_branch_entry. */
struct taken_branch {
	uint64_t from, to, flags;
};

/* The last branches that a thread took, newest first. */
struct branch_history {
	const struct taken_branch *items;
	uint32_t count;
	bool is_partial; /* it has only some kinds, so others may lie between two entries */
};

struct address_list {
	const uint64_t *items;
	uint32_t count;
};

struct runtime_items {
	const struct runtime_item *items;
	uint32_t count;
};

/* The result of a walk in BPF. bpf/abi.h defines the words. */
struct walked_stack {
	struct address_list words;
	uint32_t end;	     /* an enum walk_end */
	uint32_t generation; /* of the mappings that it used */
	uint32_t sequence;   /* names this stack for later stitching; 0 if it is not kept */
	uint32_t joins;	     /* the sequence of the stack that holds its root, or 0 */
	uint32_t held_count; /* how many of that stack's oldest frames are still in place */
	/* Where each frame's return address lay on the stack; 0 for the leaf. It may be empty. */
	struct address_list slots;
};

enum user_stack_form {
	USER_STACK_NONE,   /* a kernel thread, or the middle of exec or exit */
	USER_STACK_WALKED, /* `walked` */
	USER_STACK_COPIED, /* `registers`, `memory` and any `branches`, still to be walked */
	USER_STACK_LISTED, /* only `chain` and `branches`, either of which may be empty */
};

struct raw_sample {
	uint32_t event_type; /* in the catalog */
	uint32_t cpu;
	uint64_t period;
	uint64_t cpu_time; /* at a switch, the thread's so far; 0 if unknown */
	struct {
		uint64_t start;	 /* 0 if the sleep starts with this event */
		uint64_t weight; /* 0 unless it also ends with it; then `other` is its waker */
	} sleep;
	uint64_t precise_address; /* 0 unless the event is precise */
	uint8_t state;		  /* an enum thread_state */
	uint8_t form;		  /* an enum user_stack_form */
	bool is_foreign;	  /* the code is not x86-64 */
	bool has_tracer_frames;	  /* the newest kernel frames are those that ran the BPF program */
	bool is_in_entry_code;	  /* the user part may be that of an earlier entry to the kernel */
	uint64_t user_ip;	  /* 0 if unknown */
	struct address_list kernel; /* leaf first */
	struct walked_stack walked; /* before a copy: any frames newer than its registers */
	uint8_t first_step; /* an enum step_kind: how those frames led to the copy's first */
	struct address_list
		chain; /* an unchecked frame-pointer walk: the ip, then return addresses */
	const struct call_values *call; /* NULL unless the probe has read them */
	struct runtime_items runtime;
	const struct branch *branches; /* an LBR call stack, newest first */
	uint32_t branch_count;
	struct branch_history history; /* in place of a call stack */
	uint32_t known_registers;      /* a bit for each valid one */
	const uint64_t *registers;
	const uint8_t *memory; /* the stack, from `memory_address` up */
	const uint64_t *code;  /* COPIED_CODE_WORDS from the pc, or NULL */
	uint64_t memory_address;
	uint32_t memory_size;
};

/* A new executable mapping. It replaces whatever it overlaps. */
struct mapping_event {
	uint64_t start, end, file_offset;
	const char *path; /* as the kernel gives it: "//anon", "[vdso]", "/bin/ls (deleted)" */
	struct build_id build_id;
	uint64_t device, inode; /* 0 where unknown, as when the kernel gave a build id instead */
	uint64_t profile_date;	/* when its perf.data file was written, in ns since 1970, or 0 */
};

enum event_kind {
	EVENT_SAMPLE,	    /* sample */
	EVENT_MAPPING,	    /* mapping */
	EVENT_COMM,	    /* comm */
	EVENT_EXEC,	    /* comm */
	EVENT_FORK,	    /* other: the parent. A new thread has its parent's pid. */
	EVENT_EXIT,	    /* of one thread */
	EVENT_SWITCH_OUT,   /* sample */
	EVENT_WAKING,	    /* sample: the waker's; other: the thread that it wakes */
	EVENT_SWITCH_IN,    /* other: the waker, if known */
	EVENT_RUNTIME_NOTE, /* note */
	EVENT_FREE,	    /* freed_block */
	EVENT_LOST,	    /* lost */
};

struct event {
	enum event_kind kind;
	uint32_t pid, tid;
	uint64_t time;
	struct {
		uint32_t pid, tid;
		const char *comm; /* of a waker; NULL if it is unknown */
	} other;
	uint32_t switch_count; /* the same at both ends of one sleep */
	const char *comm;      /* the thread's name, where the event tells it; else NULL */
	union {
		struct raw_sample sample;
		struct mapping_event mapping;
		uint64_t freed_block;
		struct {
			uint32_t kind; /* an enum loss_kind */
			uint64_t count;
		} lost;
		struct {
			uint64_t identity;
			const uint8_t *bytes;
			size_t size;
		} note; /* what it takes to name a runtime's frame */
	};
};

/* Receives events in time order. `take` returns 0, or a negative errno that stops the flow. */
struct event_sink {
	int (*take)(void *context, const struct event *event, struct error *err);
	void *context;
};
