// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What all probes of calls share: their arguments, their results, and those that are under way. */
#pragma once

#include "bpf/calls/abi.h"
#include "bpf/take_stack.h"

struct call_key {
	uint64_t owner; /* a thread, or a goroutine */
	uint64_t frame; /* tells apart the calls of a recursion */
	uint32_t pid, event;
};

struct open_call {
	uint64_t start, return_addr;
	uint64_t frame, weight, form; /* of an allocation */
	struct call_values values;
};

/* A call that an exception or an exit has ended leaves its entry behind, so the oldest give way. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_OPEN_CALLS);
	__type(key, struct call_key);
	__type(value, struct open_call);
} open_calls SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct call_counters);
} call_counts SEC(".maps");

/* NULL unless the current thread is being recorded. */
static inline struct call_counters *counters_of_target(struct task_struct *task)
{
	const uint32_t only = 0;

	return is_running && target_pid(task) ? bpf_map_lookup_elem(&call_counts, &only) : NULL;
}

static inline uint64_t read_user_word(uint64_t address)
{
	uint64_t word;

	bpf_probe_read_user(&word, sizeof(word), (const void *)address);
	return word;
}

/* The way that the probed instruction is about to go. */
static inline enum site_way way_of(union site_role role, uint64_t flags)
{
	const uint32_t carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
	const uint32_t sign = flags >> 7 & 1, overflow = flags >> 11 & 1, less = sign ^ overflow;
	/* In x86's order. Each has two numbers, of which the odd one is its opposite. */
	const uint32_t truths = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 |
				sign << 4 | parity << 5 | less << 6 | (less | zero) << 7;

	if (role.condition == NO_CONDITION)
		return WAY_TAKEN;
	return (truths >> role.condition / 2 ^ role.condition) & 1 ? WAY_TAKEN : WAY_NOT_TAKEN;
}

/* Not inlined, so that its copy of the registers is on the stack only briefly. */
static __noinline uint64_t read_user_register(uint64_t number)
{
	uint64_t registers[GENERAL_REGISTERS];

	copy_registers(registers, user_state(bpf_get_current_task_btf()));
	barrier_var(number);
	return number < GENERAL_REGISTERS ? registers[number] : 0;
}

/* `state` may be a program's context, whose members only a fixed offset may read. */
static inline void read_arguments(struct call_values *values,
				  const volatile struct cpu_state *state,
				  enum call_convention convention)
{
	const uint64_t ax = state->ax, bx = state->bx, cx = state->cx, dx = state->dx;
	const uint64_t si = state->si, di = state->di;
	const uint64_t r8 = state->r8, r9 = state->r9, r10 = state->r10;

	if (convention == CONVENTION_GO)
		*values = (struct call_values){ { ax, bx, cx, di, si, r8 } };
	else
		*values = (struct call_values){
			{ di, si, dx, convention == CONVENTION_SYSCALL ? r10 : cx, r8, r9 }
		};
	values->argument_count = convention == CONVENTION_UNKNOWN ? 0 : CALL_ARGUMENTS;
}

/* Sends the values that belong to the walker's stack. Its piece is free until the walk begins. */
static inline void send_values(void *ctx, struct walker *w, const struct call_values *values)
{
	struct call_record *record = (void *)&w->piece;

	record->head = w->record.head;
	record->head.kind = RECORD_CALL;
	record->values = *values;
	send_record(ctx, record, sizeof(*record));
}

/* Not inlined, so that the values are not on the stack under the walk. */
static __noinline void send_arguments(void *ctx, struct walker *w, const struct cpu_state *state,
				      enum call_convention convention)
{
	struct call_values values;

	read_arguments(&values, state, convention);
	send_values(ctx, w, &values);
}

/* Begins the stack of a call that has just ended. NULL if it cannot be taken. */
static inline struct walker *begin_weighed_stack(void *ctx, uint32_t event, uint64_t weight,
						 const struct call_values *values)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct walker *w = begin_stack(task, target_pid(task), RECORD_SAMPLE, event);

	if (!w)
		return NULL;
	w->record.period = weight;
	send_values(ctx, w, values);
	return w;
}

/* The walker may be NULL. */
static inline int finish_call(void *ctx, struct walker *w, unsigned parts, void *next_programs)
{
	if (w) {
		take_snapshot(w, bpf_get_current_task_btf());
		finish_stack(ctx, w, parts, next_programs);
	}
	return 0;
}

/* A 32-bit process numbers its system calls differently, and so gets a number that none has. */
static inline uint64_t syscall_number(struct task_struct *task)
{
	const struct cpu_state *state = user_state(task);

	return (uint16_t)state->cs == USER_CS_64 ? state->orig_ax : UINT64_MAX;
}
