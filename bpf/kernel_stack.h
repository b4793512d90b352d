// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Kernel frames. The kernel's unwinder costs more than all the rest of a context switch's record,
 * and threads sleep in few places. So there the frames are cached, with a pattern of the stack's
 * words.
 *
 * The pattern starts as every word of the stack, and keeps only those that were the same each time
 * the unwinder gave these frames. That always includes their return addresses, and soon excludes
 * the stale words around them. The kernel pads a system call's outermost frame at random, so the
 * last return address is looked for under the user's registers instead.
 */
#pragma once

#include "bpf/live_walker.h"

#define KERNEL_PATTERN_WORDS 256
#define MAX_CACHED_KERNEL_FRAMES 16
#define COMPARED_AT_ONCE 16
/* The outermost, and those of BPF itself, which lie below the part that is compared. */
#define UNCOMPARED_FRAMES 4

struct cached_kernel_stack {
	uint32_t span; /* the words of the pattern that are in use; 0 if nothing is cached */
	uint32_t count;
	uint64_t frames[MAX_CACHED_KERNEL_FRAMES];
	uint32_t pattern[KERNEL_PATTERN_WORDS]; /* the low half of each word; 0 where any will do */
};

/* CACHED_KERNEL_STACKS for each CPU, where switches are traced. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct cached_kernel_stack));
} kernel_stacks SEC(".maps");

/* Else clang makes all the loads of an unrolled loop first, and spills them to the stack. */
#define keep_order(sum) asm volatile("" : "+r"(sum) : : "memory")

static inline uint64_t words_in_use(const struct stack_record *record)
{
	uint64_t used = record->user_count + record->kernel_count + 2 * record->branch_count +
			record->chain_count;

	barrier_var(used);
	return used;
}

static inline void append_kernel_frames(void *ctx, struct stack_record *record)
{
	const uint64_t used = words_in_use(record);

	if (used > MAX_USER_WORDS)
		return;

	const long size =
		bpf_get_stack(ctx, &record->words[used], MAX_KERNEL_FRAMES * sizeof(uint64_t), 0);

	if (size > 0)
		record->kernel_count = (uint64_t)size / sizeof(uint64_t);
}

static inline struct cached_kernel_stack *cached_kernel_stack(struct walker *w)
{
	const uint32_t index = w->kernel_match.stack_index;

	return bpf_map_lookup_elem(&kernel_stacks, &index);
}

LOOP_BODY(compare_kernel_words, struct walker, w)
{
	const uint64_t first =
		w->kernel_match.word_index & (KERNEL_PATTERN_WORDS - COMPARED_AT_ONCE);
	const struct cached_kernel_stack *cached = cached_kernel_stack(w);

	if (!cached)
		return LOOP_STOP;

	const uint32_t *pattern = &cached->pattern[first];
	const uint64_t *words = (const uint64_t *)w->piece.bytes + first;
	uint64_t difference = 0;

#pragma unroll
	for (int i = 0; i < COMPARED_AT_ONCE; i++) {
		difference |= (uint64_t)((uint32_t)words[i] ^ pattern[i]) * pattern[i];
		keep_order(difference);
	}
	w->kernel_match.word_index = first + COMPARED_AT_ONCE;
	w->kernel_match.difference |= difference;
	return LOOP_GO_ON;
}

static inline bool copy_kernel_stack(struct walker *w, uint64_t bottom, uint64_t word_count)
{
	barrier_var(word_count);
	return word_count <= KERNEL_PATTERN_WORDS &&
	       !bpf_probe_read_kernel(w->piece.bytes, word_count * sizeof(uint64_t),
				      (const void *)bottom);
}

CHECKED_ONCE int has_cached_kernel_stack(struct walker *w, uint64_t bottom, uint64_t top)
{
	if (!w)
		return false;

	const struct cached_kernel_stack *cached = cached_kernel_stack(w);

	if (!cached || !cached->span || !copy_kernel_stack(w, bottom, cached->span) ||
	    bpf_probe_read_kernel(&w->kernel_match.difference, sizeof(uint64_t),
				  (const void *)(top - sizeof(uint64_t))))
		return false;
	w->kernel_match.difference ^=
		cached->frames[(cached->count - 1) % MAX_CACHED_KERNEL_FRAMES];
	w->kernel_match.word_index = 0;
	REPEAT((cached->span + COMPARED_AT_ONCE - 1) / COMPARED_AT_ONCE, compare_kernel_words, w);
	return !w->kernel_match.difference;
}

LOOP_BODY(narrow_pattern, struct walker, w)
{
	struct cached_kernel_stack *cached = cached_kernel_stack(w);
	const uint64_t index = w->kernel_match.word_index++ % KERNEL_PATTERN_WORDS;
	const uint64_t word = ((const uint64_t *)w->piece.bytes)[index];

	if (!cached)
		return LOOP_STOP;
	/* Code lies in the top 4 GB. */
	if (index >= w->kernel_match.word_count || word >> 32 != UINT32_MAX ||
	    (w->kernel_match.has_cached_frames && cached->pattern[index] != (uint32_t)word)) {
		cached->pattern[index] = 0;
		return LOOP_GO_ON;
	}
	cached->pattern[index] = word;
	cached->span = index + 1;
	w->kernel_match.kept_count++;
	return LOOP_GO_ON;
}

/* Notes the frames that the record has just been given. */
CHECKED_ONCE int cache_kernel_stack(struct walker *w, uint64_t bottom, uint64_t top)
{
	REQUIRE(w);

	struct cached_kernel_stack *cached = cached_kernel_stack(w);

	REQUIRE(cached);

	const uint64_t count = w->record.kernel_count;
	uint64_t difference = !cached->span | (count ^ cached->count);

	cached->span = 0;
	w->kernel_match.word_count = (top - bottom) / sizeof(uint64_t);
	if (count - 1 >= MAX_CACHED_KERNEL_FRAMES ||
	    !copy_kernel_stack(w, bottom, w->kernel_match.word_count))
		return 0;

	uint64_t first = w->record.user_count;

	barrier_var(first);
	if (first > MAX_USER_WORDS)
		return 0;

	const uint64_t *frames = &w->record.words[first];

	barrier_var(frames);
	/* The helper has zeroed the words past the last frame. */
#pragma unroll
	for (int i = 0; i < MAX_CACHED_KERNEL_FRAMES; i++) {
		difference |= cached->frames[i] ^ frames[i];
		cached->frames[i] = frames[i];
		keep_order(difference);
	}
	cached->count = count;
	w->kernel_match.has_cached_frames = !difference;
	w->kernel_match.word_index = w->kernel_match.kept_count = 0;
	REPEAT(KERNEL_PATTERN_WORDS, narrow_pattern, w);
	/* Too few are left if these frames do not always lie at the same offsets. */
	if (w->kernel_match.kept_count + UNCOMPARED_FRAMES < count)
		cached->span = 0;
	return 0;
}

/* `ctx` must lie on the current thread's kernel stack, below all the frames that matter. */
static inline void append_cached_kernel_frames(void *ctx, struct walker *w)
{
	const struct cpu_state *state = user_state(bpf_get_current_task_btf());
	const uint64_t bottom = as_number(ctx, &w->number_scratch),
		       top = as_number(state, &w->number_scratch);

	w->kernel_match.stack_index =
		bpf_get_smp_processor_id() * CACHED_KERNEL_STACKS +
		high_half((2 * state->orig_ax + w->record.is_preempted) * 0x9e3779b97f4a7c15) /
			((1ULL << 32) / CACHED_KERNEL_STACKS);
	if (!has_cached_kernel_stack(w, bottom, top)) {
		append_kernel_frames(ctx, &w->record);
		cache_kernel_stack(w, bottom, top);
		return;
	}

	const struct cached_kernel_stack *cached = cached_kernel_stack(w);
	const uint64_t used = words_in_use(&w->record);

	if (!cached || used > MAX_USER_WORDS)
		return;
	__builtin_memcpy(&w->record.words[used], cached->frames, sizeof(cached->frames));
	w->record.kernel_count = cached->count;
}
