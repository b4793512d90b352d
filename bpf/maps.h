// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The maps and globals. User space sizes the maps before loading. */
#pragma once

#include "bpf/abi.h"
#include "bpf/kernel_types.h"

/* In sections of their own, which the runtimes' programs share as they share the maps. */
const volatile struct settings settings SEC(".rodata.settings");
struct counters counters SEC(".data.counters");

bool is_running;
uint64_t target_pids[MAX_PIDS / 64];

/* A ring for each CPU. One shared ring loses samples in NMIs while it is nearly empty. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, uint32_t);
	__type(value, uint32_t);
} rings SEC(".maps");

/* The rings wake their reader only when they fill. This wakes it at once. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, PAGE_BYTES);
} doorbell SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1 << 17);
	__type(key, struct table_page_key);
	__type(value, struct table_page);
} table_pages SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1 << 15);
	__type(key, uint32_t);
	__type(value, struct loaded_process);
} processes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1 << 12);
	__type(key, struct file_key);
	__type(value, struct known_file);
} known_files SEC(".maps");

static inline void count(uint64_t *counter)
{
	__sync_fetch_and_add(counter, 1);
}

static inline bool try_lock(uint64_t *is_busy)
{
	return __sync_val_compare_and_swap(is_busy, 0, 1) == 0;
}

static inline void unlock(uint64_t *is_busy)
{
	asm volatile("" ::: "memory");
	*(volatile uint64_t *)is_busy = 0;
}

/* The verifier allows no sums on most pointers, but forgets one that has been in a map. */
static inline uint64_t as_number(const void *pointer, uint64_t *scratch)
{
	*(const void *volatile *)scratch = pointer;
	return *(volatile uint64_t *)scratch;
}

static inline bool send_record(void *ctx, void *record, uint64_t size)
{
	return bpf_perf_event_output(ctx, &rings, BPF_F_CURRENT_CPU, record, size) == 0;
}

/* It wakes the reader only if no earlier ring is still unheard. */
static inline void ring_doorbell(void)
{
	uint64_t nothing = 0;

	bpf_ringbuf_output(&doorbell, &nothing, sizeof(nothing), 0);
}
