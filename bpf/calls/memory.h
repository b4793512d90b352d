// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* --memory: samples allocations by their bytes, and tells when a sampled block is freed. */
#pragma once

#include <asm/unistd_64.h>
#include <linux/errno.h>
#include <linux/mman.h>

#include "bpf/calls/call.h"
#include "bpf/ruler.h"

#define MAX_ERRNO 4095
#define WANTED_SAMPLE_INTERVAL 200000 /* nanoseconds, on each CPU */
#define DEBT_BITS_PER_DOUBLING 29     /* half a second */
#define CALLER_BITS 8

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_LIVE_BLOCKS);
	__type(key, struct block_key);
	__type(value, uint8_t);
} live_blocks SEC(".maps");

/* For each period, callers share these by a hash. With its own, a rare caller is weighed closely.
 */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, (MAX_DOUBLINGS + 1) << CALLER_BITS);
	__type(key, uint32_t);
	__type(value, struct ruler);
} byte_rulers SEC(".maps");

/* User space raises this as the table fills. */
uint32_t least_doublings;

static inline uint32_t count_doublings(const struct call_counters *counts, uint64_t now)
{
	const uint64_t paid_until = counts->paid_until;
	uint64_t doublings = paid_until > now ? (paid_until - now) >> DEBT_BITS_PER_DOUBLING : 0;

	doublings = doublings > least_doublings ? doublings : least_doublings;
	return doublings < MAX_DOUBLINGS ? doublings : MAX_DOUBLINGS;
}

/* The bytes that a block counts for; 0 if it is no sample. */
static __noinline uint64_t draw_weight(uint64_t size, uint64_t caller, uint64_t now,
				       struct call_counters *counts)
{
	const uint32_t doublings = settings.sample_bytes ? 0 : count_doublings(counts, now);
	const uint32_t index =
		doublings << CALLER_BITS | caller * 0x9e3779b97f4a7c15 >> (64 - CALLER_BITS);
	struct ruler *ruler = bpf_map_lookup_elem(&byte_rulers, &index);

	if (!ruler)
		return 0;
	if (!ruler->mark)
		ruler->random = bpf_get_prandom_u32();

	const uint64_t weight =
		ruler_weigh(ruler, settings.sample_bytes ?: LEAST_SAMPLE_BYTES << doublings, size);

	if (!weight)
		return 0;
	if (counts->paid_until < now)
		counts->paid_until = now;
	if ((counts->paid_until - now) >> DEBT_BITS_PER_DOUBLING <= MAX_DOUBLINGS)
		counts->paid_until += WANTED_SAMPLE_INTERVAL;
	return weight;
}

/* Call it before the block is really freed, or another thread could have it already. */
static __noinline void release_block(void *ctx, uint64_t address, struct call_counters *counts)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct block_key key = { address, task_pid(task) };

	if (!address)
		return;
	count(&counts->frees);
	if (!bpf_map_lookup_elem(&live_blocks, &key) || bpf_map_delete_elem(&live_blocks, &key))
		return;

	struct call_record record = { { bpf_ktime_get_ns(), key.pid, task_tid(task), RECORD_FREE },
				      .values.result = address };

	count(&counts->released);
	if (!send_record(ctx, &record, sizeof(record)))
		count(&counters.buffer_full);
	if (settings.is_urgent)
		ring_doorbell();
}

/* False if the table has no room. */
static __noinline bool track_block(uint64_t address, struct call_counters *counts)
{
	const struct block_key key = { address, task_pid(bpf_get_current_task_btf()) };
	const uint8_t nothing = 0;
	const int failure = bpf_map_update_elem(&live_blocks, &key, &nothing, BPF_NOEXIST);

	if (failure != -EEXIST)
		count(failure ? &counts->untracked : &counts->tracked);
	return !failure || failure == -EEXIST;
}

static __noinline struct walker *take_block(void *ctx, uint64_t address, uint64_t weight,
					    bool is_tracked)
{
	return begin_weighed_stack(
		ctx, 0, weight,
		&(struct call_values){ .result = address, .has_result = is_tracked });
}

/* Each thread has one, whose frame is 0 while it is outside the allocator. */
static __noinline struct open_call *own_allocation(void)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	const struct call_key key = { task->pid, 0, task->tgid };
	struct open_call *call = bpf_map_lookup_elem(&open_calls, &key);

	if (call)
		return call;
	bpf_map_update_elem(&open_calls, &key, &(struct open_call){ 0 }, BPF_ANY);
	return bpf_map_lookup_elem(&open_calls, &key);
}

/* Allocators call each other, and mmap. Only the outermost call counts, until it is unwound. */
static inline bool is_within(const struct open_call *call, uint64_t frame)
{
	return frame < call->frame && read_user_word(call->frame) == call->return_addr;
}

static inline void begin_allocation(struct open_call *call, const volatile struct cpu_state *state,
				    union site_role role, struct call_counters *counts)
{
	const uint64_t first = state->di, second = state->si, third = state->dx;
	uint64_t size = second;

	if (role.allocator_form == TAKES_SIZE)
		size = first;
	else if (role.allocator_form == TAKES_COUNT_AND_SIZE)
		size = first * second;
	else if (role.allocator_form == STORES_BLOCK)
		size = third;
	call->frame = state->sp + role.height;
	call->return_addr = read_user_word(call->frame);
	call->form = role.allocator_form;
	call->values.arguments[0] = first;
	call->start = bpf_ktime_get_ns();
	/* The stack's depth tells apart the callers of a wrapper such as `new`. */
	call->weight =
		draw_weight(size, call->return_addr + (call->frame << 52), call->start, counts);
}

static inline struct walker *end_allocation(void *ctx, struct open_call *call, union site_role role,
					    struct call_counters *counts)
{
	const uint64_t duration = bpf_ktime_get_ns() - call->start;

	call->frame = 0;
	count(&counts->returned);
	if (!role.enters && (!counts->shortest || duration < counts->shortest))
		counts->shortest = duration;
	if (!call->weight)
		return NULL;

	uint64_t block = read_user_register(role.result);

	if (call->form == STORES_BLOCK)
		block = (uint32_t)block ? 0 : read_user_word(call->values.arguments[0]);
	return block ? take_block(ctx, block, call->weight, track_block(block, counts)) : NULL;
}

static __noinline struct walker *weigh_allocation(struct cpu_state *ctx)
{
	struct call_counters *counts = counters_of_target(bpf_get_current_task_btf());
	const union site_role role = { bpf_get_attach_cookie(ctx) };
	const enum site_way way = way_of(role, ctx->flags);
	const uint64_t frame = ctx->sp + role.height;
	const bool enters = way & role.enters;

	if (!counts)
		return NULL;
	count(&counts->traps);
	if (enters && (role.allocator_form == FREES || role.allocator_form == RESIZES))
		release_block(ctx, ctx->di, counts);

	const bool allocates = enters && role.allocator_form != FREES;
	struct open_call *call = allocates || (way & role.leaves) ? own_allocation() : NULL;

	if (!call)
		return NULL;
	if (allocates && !is_within(call, frame))
		begin_allocation(call, ctx, role, counts);
	return (way & role.leaves) && call->frame == frame ? end_allocation(ctx, call, role, counts)
							   : NULL;
}

SEC("?uprobe")
int on_uprobe_memory(struct cpu_state *ctx)
{
	return finish_call(ctx, weigh_allocation(ctx), USER_PART, &next_uprobe);
}

SEC("?tp_btf/sys_enter")
int release_mapping(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const uint64_t number = syscall_number(task);
	/* The heaps of runtimes give memory back by mapping over it. */
	const bool unmaps = number == __NR_munmap ||
			    (number == __NR_mmap && (user_state(task)->r10 & MAP_FIXED));
	struct call_counters *counts = unmaps ? counters_of_target(task) : NULL;

	if (counts)
		release_block(ctx, user_state(task)->di, counts);
	return 0;
}

/*
 * Files take no memory of the program's own, nor does address space that is only set aside. All
 * other mappings are samples, since only the table tells which kind mremap has grown.
 */
static __noinline struct walker *weigh_mapping(void *ctx, uint64_t address)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct cpu_state *state = user_state(task);
	const uint64_t number = syscall_number(task);
	const bool is_new = number == __NR_mmap && (state->r10 & MAP_ANONYMOUS) && state->dx;
	struct call_counters *counts =
		is_new || number == __NR_mremap ? counters_of_target(task) : NULL;
	const struct open_call *call = counts ? own_allocation() : NULL;

	if (!counts || !call || address >= (uint64_t)-MAX_ERRNO || is_within(call, state->sp))
		return NULL;
	if (!is_new) {
		if (!bpf_map_lookup_elem(&live_blocks,
					 &(struct block_key){ state->di, task_pid(task) }))
			return NULL;
		release_block(ctx, state->di, counts);
	}

	const uint64_t length = state->si, new_length = state->dx;

	count(&counts->returned);
	return take_block(ctx, address, is_new ? length : new_length, track_block(address, counts));
}

SEC("?tp_btf/sys_exit")
int on_sysret_memory(uint64_t *args)
{
	return finish_call(args, weigh_mapping(args, args[1]), USER_PART, &next_sysret);
}
