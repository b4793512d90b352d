// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The state of one pass over a runtime's frames. Like the walker, a pass is compiled twice: BPF
 * runs it on the current thread, and user space on threads that are asleep when it attaches.
 *
 * The target's memory may hold anything. A pass bounds every length and every chain.
 */
#pragma once

#include "bpf/loop.h"
#include "bpf/runtime/abi.h"

#define RUNTIME_SCRATCH_WORDS 512
#define RUNTIME_CACHE_WORDS 20480
#define THREAD_MEMOS 256

/* A frame's identity, and the object that a note of it is made from. */
struct runtime_subject {
	uint64_t identity, object;
};

struct runtime_pass {
	/* Input. */
	struct loaded_runtime runtime; /* with this process's bias */
	uint64_t exec_id;	       /* differs for each process, and after each exec */
	uint64_t thread_pointer;
	/* In BPF, only a program that needs these fills them in. The top is 0 if unknown. */
	uint64_t registers[GENERAL_REGISTERS + 1], stack_top;
	uint64_t pc; /* 0 if the thread is asleep */

	uint64_t thread_memos[THREAD_MEMOS];	 /* a hint for each thread, kept between passes */
	uint64_t scratch[RUNTIME_SCRATCH_WORDS]; /* the runtime's own */
	uint64_t cache[RUNTIME_CACHE_WORDS];	 /* kept too, but shared by all processes */
	uint32_t subject_count;
	struct runtime_subject subjects[MAX_RUNTIME_ITEMS]; /* those that still need a note */
	struct runtime_subject subject;			    /* the one to describe now */

	/* Result. */
	struct runtime_record record;
	struct note_record note;
};

#ifdef __bpf__
/* Reads the target's memory. */
static inline bool runtime_read(struct runtime_pass *p, void *to, uint64_t size, uint64_t address);
/* Whether user space lacks a note of the identity. From then on it is taken to have one. */
static inline bool runtime_lacks_note(struct runtime_pass *p, uint64_t identity);
#define runtime_copy(to, from, size) bpf_probe_read_kernel(to, size, from)
#else
#define runtime_copy __builtin_memcpy
bool runtime_read(struct runtime_pass *p, void *to, uint64_t size, uint64_t address);
#define runtime_lacks_note(p, identity) true
#endif

/* Spreads a word over an identity. */
static inline uint64_t runtime_mix(uint64_t identity, uint64_t word)
{
	const uint64_t mixed = (identity ^ word) * 0x9e3779b97f4a7c15;

	return mixed ^ mixed >> 29;
}

static inline uint64_t *runtime_thread_memo(struct runtime_pass *p)
{
	return &p->thread_memos[p->record.head.tid % THREAD_MEMOS];
}

/* Whether a frame and its place would leave no room for ITEM_BREAK. */
static inline bool runtime_is_full(const struct runtime_pass *p)
{
	return p->record.item_count + 3 > MAX_RUNTIME_ITEMS;
}

static inline void runtime_add_item(struct runtime_pass *p, uint32_t kind, uint64_t value,
				    uint32_t position)
{
	uint64_t index = p->record.item_count;

	barrier_var(index);
	if (index >= MAX_RUNTIME_ITEMS)
		return;
	p->record.words[ITEM_WORDS * index] = value;
	p->record.words[ITEM_WORDS * index + 1] = join_halves(position, kind);
	p->record.item_count = index + 1;
}

static inline void runtime_add_frame_as(struct runtime_pass *p, uint32_t kind,
					struct runtime_subject subject, uint32_t position)
{
	runtime_add_item(p, kind, subject.identity, position);
	if (!runtime_lacks_note(p, subject.identity))
		return;

	uint64_t index = p->subject_count;

	barrier_var(index);
	if (index < MAX_RUNTIME_ITEMS) {
		p->subjects[index] = subject;
		p->subject_count = index + 1;
	}
}

/* `object` is what the runtime's `describe` gets as `subject.object`, if a note is due. */
static inline void runtime_add_frame(struct runtime_pass *p, uint64_t identity, uint32_t position,
				     uint64_t object)
{
	runtime_add_frame_as(p, ITEM_FRAME, (struct runtime_subject){ identity, object }, position);
}
