// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Takes the current thread's stack and sends it: walked if its rules are loaded, else copied. */
#pragma once

#include "bpf/copy_stack.h"
#include "bpf/kernel_stack.h"
#include "bpf/lbr.h"
#include "bpf/runtime/handover.h"
#include "bpf/walk_thread.h"

/* Returns a walker with the record's head filled in, or NULL if none is free. */
static inline struct walker *begin_stack_at(uint64_t time, struct task_struct *task, uint32_t pid,
					    enum record_kind kind, uint32_t event)
{
	struct walker *w = NULL;

#pragma nounroll
	for (uint32_t choice = 0; has_walker_choice(choice) && !w; choice++) {
		const uint32_t index = walker_index(choice);

		w = bpf_map_lookup_elem(&walkers, &index);
		if (w && !try_lock(&w->is_busy))
			w = NULL;
		if (w)
			w->first_cached_rule = index * settings.rules_per_walker;
	}
	if (!w) {
		count(&counters.busy);
		return NULL;
	}

	struct stack_record *record = &w->record;

	__builtin_memset(record, 0, offsetof(struct stack_record, words));
	record->head =
		(struct record_head){ time, pid, task_tid(task), kind, event, switch_count(task) };
	record->period = 1;
	copy_comm(record->comm, task);
	w->walk.branch_count = 0;
	w->trail_slot = UINT32_MAX;
	w->successor.head.kind = 0;
	return w;
}

/* Also NULL if there is nothing to take. */
static inline struct walker *begin_stack(struct task_struct *task, uint32_t pid,
					 enum record_kind kind, uint32_t event)
{
	return pid && is_running ? begin_stack_at(bpf_ktime_get_ns(), task, pid, kind, event)
				 : NULL;
}

static inline void take_snapshot(struct walker *w, struct task_struct *task)
{
	if (settings.sources & USE_LBR)
		w->walk.branch_count = snapshot_branches(task, w->walk.branches);
}

LOOP_BODY(append_branch, struct walker, w)
{
	const struct walk_branch *branch = &w->walk.branches[w->record.branch_count % MAX_BRANCHES];
	const uint64_t used = words_in_use(&w->record);

	if (used > RECORD_WORDS - 2)
		return LOOP_STOP;
	w->record.words[used] = branch->call_site;
	w->record.words[used + 1] = branch->target;
	w->record.branch_count++;
	return LOOP_GO_ON;
}

/* One step of the plain walk that the kernel makes. */
LOOP_BODY(append_chain, struct walker, w)
{
	const uint64_t used = words_in_use(&w->record), rbp = w->chain.rbp;

	if (used >= RECORD_WORDS)
		return LOOP_STOP;
	w->record.words[used] = w->chain.pc;
	w->record.chain_count++;
	if (!walk_load(w, rbp + 8))
		return LOOP_STOP;
	w->chain.pc = w->walk.loaded;
	w->chain.rbp = walk_load(w, rbp) ? w->walk.loaded : 0;
	return LOOP_GO_ON;
}

CHECKED_ONCE int append_evidence(struct walker *w)
{
	REQUIRE(w);
	REPEAT(w->walk.branch_count, append_branch, w);
	if (settings.keeps_lone_stacks) {
		const struct cpu_state *state = user_state(bpf_get_current_task_btf());

		w->chain.pc = state->ip;
		w->chain.rbp = state->bp;
		REPEAT(MAX_DEPTH, append_chain, w);
	}
	return 0;
}

enum stack_part {
	USER_PART = 1,
	KERNEL_PART = 2,
	CACHED_KERNEL_PART = 4,
	COPY_PART = 8, /* even if the walk lacks no rules */
};

/* Fills in the record. USER_PART is only for a thread that can be walked. */
static __always_inline void gather_stack(void *ctx, struct walker *w, unsigned parts)
{
	struct stack_record *record = &w->record;

	if (parts & USER_PART) {
		walk_thread(w);
		if (w->needs_copy || (parts & COPY_PART))
			copy_user_stack(ctx, w);
	}
	if ((parts & KERNEL_PART) && settings.sources)
		append_kernel_frames(ctx, record);
	if ((parts & CACHED_KERNEL_PART) && settings.sources)
		append_cached_kernel_frames(ctx, w);
	if (record->form == FORM_COPIED ||
	    (settings.keeps_lone_stacks && record->form == FORM_WALKED))
		append_evidence(w);
}

/* Sends the record, and gives the walker back. */
static __always_inline void send_stack(void *ctx, struct walker *w)
{
	struct stack_record *record = &w->record;
	const uint64_t used = words_in_use(record);
	const uint64_t size = offsetof(struct stack_record, words) + 8 * used;
	const bool is_sent = used <= RECORD_WORDS &&
			     (w->successor.head.kind == RECORD_SWITCH
				      ? send_record(ctx, &w->successor, sizeof(w->successor) + size)
				      : send_record(ctx, record, size));
	struct trail_slot *slot = stitching_slot(w);

	if (!is_sent)
		count(record->head.kind == RECORD_WAKING ? &counters.dropped_wakers
							 : &counters.buffer_full);
	if (slot && !is_sent && record->sequence)
		slot->trail.sequence = 0;
	if (slot)
		unlock(&slot->is_busy);
	if (record->form == FORM_COPIED || settings.is_urgent)
		ring_doorbell();
	unlock(&w->is_busy);
}

/* `next_programs` are those that can follow the caller: see runtime/handover.h. */
static __always_inline void finish_stack(void *ctx, struct walker *w, unsigned parts,
					 void *next_programs)
{
	if ((parts & USER_PART) && !(has_user_stack(bpf_get_current_task_btf()) && can_walk(w)))
		parts &= ~USER_PART;

	const bool has_runtime = (settings.sources & USE_RUNTIME) && has_runtimes &&
				 (parts & USER_PART) && find_runtime(w);

	w->runtime.parts = parts;
	if (has_runtime && w->runtime.walks_itself) {
		hand_over(ctx, w, next_programs);
		/* Its program is not ready, but user space can walk by the runtime's tables too. */
		parts |= COPY_PART;
	}
	gather_stack(ctx, w, parts);
	if (has_runtime && !w->runtime.walks_itself)
		hand_over(ctx, w, next_programs);
	send_stack(ctx, w);
}
