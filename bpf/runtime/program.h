// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * What each runtime's BPF program is made of. Its file includes this and its pass, and defines
 *
 *   describe(p)                   fills p->note for p->subject, and returns whether it could
 *   take_over(ctx, w, p)          runs the pass, then calls send_runtime_frames and send_stack.
 *                                 One that walks itself calls gather_stack before those: see
 * step.h.
 *
 * and ends in FOR_EACH_HOOK(DEFINE_RUNTIME_PROGRAM). Maps that profiler.bpf.c has too are shared.
 */
#pragma once

#include "bpf/runtime/pass.h"
#include "bpf/take_stack.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* One for each walker. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct runtime_pass));
} passes SEC(".maps");

static inline struct runtime_pass *pass_of(const struct walker *w)
{
	const uint32_t index = w->runtime.index;

	return bpf_map_lookup_elem(&passes, &index);
}

#define SENT_NOTE_BITS 14

/* A collision, or a race between CPUs, only sends a note again. */
struct sent_note {
	uint64_t identity, time;
} sent_notes[1 << SENT_NOTE_BITS];

static inline struct sent_note *sent_note(uint64_t identity)
{
	return &sent_notes[identity >> (64 - SENT_NOTE_BITS)];
}

static inline bool runtime_read(struct runtime_pass *p, void *to, uint64_t size, uint64_t address)
{
	(void)p;
	return !bpf_probe_read_user(to, size, (const void *)address);
}

/* A note that another CPU sent after this stack's time would arrive too late. */
static inline bool runtime_lacks_note(struct runtime_pass *p, uint64_t identity)
{
	struct sent_note *sent = sent_note(identity);

	if (sent->identity == identity && p->record.head.time - sent->time < NOTE_LIFETIME)
		return false;
	*sent = (struct sent_note){ identity, p->record.head.time };
	return true;
}

CHECKED_ONCE int describe(struct runtime_pass *p);

struct pass_frame {
	void *ctx;
	struct walker *w;
	struct runtime_pass *p;
};

static long send_note(uint32_t turn, const struct pass_frame *frame)
{
	struct runtime_pass *p = frame->p;
	uint64_t index = turn;

	barrier_var(index);
	if (index >= MAX_RUNTIME_ITEMS)
		return LOOP_STOP;
	p->subject = p->subjects[index];
	p->note.head = p->record.head;
	p->note.head.kind = RECORD_RUNTIME_NOTE;
	p->note.identity = p->subject.identity;

	const bool is_described = describe(p);
	uint64_t size = p->note.size;

	barrier_var(size);
	if (!is_described || size > MAX_NOTE_BYTES ||
	    !send_record(frame->ctx, &p->note, offsetof(struct note_record, bytes) + size))
		sent_note(p->subject.identity)->identity = 0;
	return LOOP_GO_ON;
}

static long append_slot_address(uint32_t turn, const struct pass_frame *frame)
{
	struct runtime_record *record = &frame->p->record;
	uint64_t index = ITEM_WORDS * record->item_count + turn;

	barrier_var(index);
	if (index >= sizeof(record->words) / sizeof(uint64_t))
		return LOOP_STOP;
	record->words[index] = frame->w->walk.slots[turn % MAX_DEPTH].address;
	record->slot_count++;
	return LOOP_GO_ON;
}

static inline void send_runtime_frames(void *ctx, struct walker *w, struct runtime_pass *p)
{
	struct pass_frame frame = { ctx, w, p };

	bpf_loop(p->subject_count, send_note, &frame, 0);
	if (!w->runtime.walks_itself)
		bpf_loop(w->walk.depth, append_slot_address, &frame, 0);

	uint64_t used = ITEM_WORDS * p->record.item_count + p->record.slot_count;

	barrier_var(used);
	/* Without this record, user space marks where the frames are missing. */
	if (used <= sizeof(p->record.words) / sizeof(uint64_t))
		send_record(ctx, &p->record, offsetof(struct runtime_record, words) + 8 * used);
}

/* If the runtime has just been unloaded, its layout is zeros, by which nothing can be read. */
CHECKED_ONCE int begin_pass(struct walker *w, struct runtime_pass *p)
{
	REQUIRE(w);
	REQUIRE(p);

	const struct runtime_key key = w->runtime.key;
	const struct loaded_runtime *runtime = bpf_map_lookup_elem(&runtimes, &key);
	const void *source = runtime && runtime->program == w->runtime.program ? runtime : NULL;

	bpf_probe_read_kernel(&p->runtime, sizeof(p->runtime), source);
	p->runtime.bias = w->runtime.bias;
	p->exec_id = w->exec_id;
	p->thread_pointer = w->runtime.thread_pointer;
	p->pc = w->walk.slots[0].value;
	p->record.head = w->record.head;
	p->record.head.kind = RECORD_RUNTIME_FRAMES;
	p->record.item_count = p->record.slot_count = p->subject_count = 0;
	return 0;
}

/* The index of the walker that was handed over with this context. */
static inline uint32_t find_handed_walker(const void *ctx)
{
#pragma nounroll
	for (uint32_t choice = 0; has_walker_choice(choice); choice++) {
		const uint32_t index = walker_index(choice);
		const struct walker *w = bpf_map_lookup_elem(&walkers, &index);

		if (w && w->runtime.ctx == (uint64_t)ctx)
			return index;
	}
	return UINT32_MAX;
}

#define DEFINE_RUNTIME_PROGRAM(hook, section)                                  \
	SEC("?" section)                                                       \
	int after_##hook(void *ctx)                                            \
	{                                                                      \
		const uint32_t index = find_handed_walker(ctx);                \
		struct walker *w = bpf_map_lookup_elem(&walkers, &index);      \
		struct runtime_pass *p = bpf_map_lookup_elem(&passes, &index); \
                                                                               \
		if (!w || !p)                                                  \
			return 0;                                              \
		w->runtime.ctx = 0;                                            \
		w->runtime.index = index;                                      \
		begin_pass(w, p);                                              \
		take_over(ctx, w, p);                                          \
		return 0;                                                      \
	}
