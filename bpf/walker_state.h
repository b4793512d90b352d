// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* All that taking one stack needs. BPF's own stack is far too small for it. */
#pragma once

#include "bpf/loop.h"
#include "bpf/runtime/abi.h"
#include "bpf/task.h"

#define MAX_RETURN_HOOKS 64
#define MAX_LEARNED 8

struct learned_mapping {
	uint64_t exec_id;
	struct loaded_mapping mapping;
};

struct walker {
	uint64_t is_busy;
	uint32_t first_cached_rule; /* where its part of `cached_rules` starts */
	uint64_t number_scratch;    /* for as_number */
	uint64_t exec_id;	    /* differs for each process, and after each exec */
	uint64_t cache_owner;	    /* the exec_id and the table of its mappings */
	uint64_t missing_pc;	    /* the last address for which no rule was loaded */
	struct loaded_process process;
	uint64_t seen_witness;
	uint64_t window_start, window_size;
	uint32_t trail_slot; /* UINT32_MAX while it holds none */
	bool needs_copy;
	uint32_t copied_pages;
	uint64_t copy_offset;
	struct copy_words copy;

	/* A bisection of a table, for the last item whose first word is not above `key`. */
	struct {
		uint32_t table, stride, first, last;
		uint64_t key, key_mask;
	} search;

	/* The return addresses that return probes have replaced with the trampoline's. */
	uint64_t trampoline, next_hook;
	uint32_t hook_count, hook_index;

	/* Mappings that user space had yet to load, and that BPF found by itself. */
	uint32_t learned_count, learned_index;
	bool may_learn, is_learned, used_learned;
	struct learned_mapping learned[MAX_LEARNED];

	/* What a runtime's program takes over. See runtime/handover.h. */
	struct {
		uint64_t ctx; /* the caller's, which is all that a tail call passes on; else 0 */
		struct runtime_key key;
		uint64_t bias, thread_pointer;
		uint32_t program, parts;
		uint32_t index; /* of this walker, and of its pass */
		bool walks_itself;
	} runtime;

	struct walk walk;
	/* Sending costs more than walking, so a RECORD_SWITCH here goes out together with `record`.
	 */
	struct switch_in_record successor;
	struct stack_record record;
	struct piece_record piece; /* its bytes are also the window on the stack */
	struct stack_slot hooks[MAX_RETURN_HOOKS];
	struct {
		uint64_t pc, rbp;
	} chain; /* the plain walk by rbp */
	struct {
		uint32_t stack_index;
		uint64_t word_index, word_count, kept_count, difference;
		bool has_cached_frames;
	} kernel_match;
};

/* One for each CPU, and then the spares. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct walker));
} walkers SEC(".maps");

/* Threads whose ids collide take turns, which only costs them joins. */
struct trail_slot {
	uint64_t is_busy;
	uint64_t owner;
	uint32_t last_sequence;
	uint32_t copies_left; /* while only user space's trail has the root */
	struct trail trail;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct trail_slot));
} trails SEC(".maps");

#define WALKER_CHOICES 8

/*
 * A CPU's own walker comes first. It is busy only when programs interrupt or preempt each other,
 * which is so rare that all CPUs share the spares.
 */
static inline uint32_t walker_index(uint32_t choice)
{
	const uint32_t cpu = bpf_get_smp_processor_id();

	return choice ? settings.cpu_count + (cpu + choice) % settings.spare_walkers : cpu;
}

static inline bool has_walker_choice(uint32_t choice)
{
	return choice < WALKER_CHOICES && choice <= settings.spare_walkers;
}
