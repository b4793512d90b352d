// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Kernel frames. The kernel's unwinder costs more than all the rest of a context switch's record, and
 * threads sleep in few places. So there the frames are cached under a hash of the stack's own words.
 */
#pragma once

#include "bpf/live_walker.h"

#define HASHED_AT_ONCE 8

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

	const long size = bpf_get_stack(ctx, &record->words[used], MAX_KERNEL_FRAMES * sizeof(uint64_t), 0);

	if (size > 0)
		record->kernel_count = (uint64_t)size / sizeof(uint64_t);
}

/* Every return address lies in the top 4 GB. Most other words do not, and may change freely. */
WALK_LOOP_BODY(hash_kernel_words)
{
	const uint64_t offset = w->walk.scan_address % PAGE_BYTES;
	const uint64_t *words = (const uint64_t *)&w->piece.bytes[offset];
	uint64_t hash = w->walk.loaded;

#pragma unroll
	for (int i = 0; i < HASHED_AT_ONCE; i++) {
		uint64_t mask = (int64_t)((words[i] >> 32) + 1) << 31 >> 63;

		barrier_var(mask);
		hash = (hash ^ (hash >> 29) ^ (words[i] & mask)) * 0x9e3779b97f4a7c15;
	}
	w->walk.loaded = hash;
	w->walk.scan_address = offset + HASHED_AT_ONCE * sizeof(uint64_t);
	return WALK_GO_ON;
}

/* Hashes the stack from `bottom` up to the user's registers. The hash is 0 if it is too deep. */
WALK_FUNCTION int hash_kernel_stack(struct walker *w, uint64_t bottom)
{
	WALK_CHECK(w);

	const uint64_t block = HASHED_AT_ONCE * sizeof(uint64_t);
	const uint64_t depth = as_number(user_state(bpf_get_current_task_btf()), &w->walk.loaded) - bottom;
	uint64_t size = (depth + block - 1) & -block;

	w->walk.loaded = w->walk.scan_address = 0;
	barrier_var(size);
	if (size > PAGE_BYTES || bpf_probe_read_kernel(w->piece.bytes, size, (const void *)bottom))
		return 0;
	w->walk.loaded = depth;
	WALK_REPEAT(size / block, hash_kernel_words, w);
	return 0;
}

/* `ctx` must lie on the current thread's kernel stack, below all the frames that matter. */
static inline void append_cached_kernel_frames(void *ctx, struct walker *w)
{
	hash_kernel_stack(w, as_number(ctx, &w->walk.loaded));

	const uint64_t hash = w->walk.loaded, used = words_in_use(&w->record);
	struct cached_kernel_stack *cached = &w->kernel_stacks[hash >> (64 - KERNEL_CACHE_BITS)];

	if (used > MAX_USER_WORDS)
		return;
	if (hash && cached->hash == hash) {
		__builtin_memcpy(&w->record.words[used], cached->frames, sizeof(cached->frames));
		w->record.kernel_count = cached->count;
		return;
	}
	append_kernel_frames(ctx, &w->record);
	if (w->record.kernel_count > MAX_CACHED_KERNEL_FRAMES)
		return;
	__builtin_memcpy(cached->frames, &w->record.words[used], sizeof(cached->frames));
	cached->count = w->record.kernel_count;
	cached->hash = hash;
}
