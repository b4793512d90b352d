// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Takes the current thread's stack and sends it: walked if its rules are loaded, else copied. */
#pragma once

#include "bpf/kernel_stack.h"
#include "bpf/lbr.h"
#include "bpf/learn_mapping.h"

#define RED_ZONE 128
#define MAX_HANDOVER_COPIES 256

static inline bool try_lock(uint64_t *is_busy)
{
	return __sync_val_compare_and_swap(is_busy, 0, 1) == 0;
}

static inline void unlock(uint64_t *is_busy)
{
	asm volatile("" ::: "memory");
	*(volatile uint64_t *)is_busy = 0;
}

#define MAX_WALKERS_PER_CPU 8

/* Returns a walker with the record's head filled in, or NULL if there is nothing to take. */
static inline struct walker *begin_stack(struct task_struct *task, uint32_t pid,
					 enum record_kind kind, uint32_t event)
{
	if (!pid || !is_running)
		return NULL;

	const uint32_t first = bpf_get_smp_processor_id() * settings.walkers_per_cpu;
	struct walker *w = NULL;

#pragma nounroll
	for (uint32_t i = 0; i < settings.walkers_per_cpu && i < MAX_WALKERS_PER_CPU && !w; i++) {
		const uint32_t index = first + i;

		w = bpf_map_lookup_elem(&walkers, &index);
		if (w && !try_lock(&w->is_busy))
			w = NULL;
	}
	if (!w) {
		count(&counters.busy);
		return NULL;
	}

	struct stack_record *record = &w->record;

	__builtin_memset(record, 0, offsetof(struct stack_record, words));
	record->head = (struct record_head){ bpf_ktime_get_ns(), pid, task_tid(task), kind, event,
					     switch_count(task) };
	record->period = 1;
	copy_comm(record->comm, task);
	w->walk.branch_count = 0;
	w->trail_slot = UINT32_MAX;
	return w;
}

static inline void take_snapshot(struct walker *w, struct task_struct *task)
{
	if (settings.sources & USE_LBR)
		w->walk.branch_count = snapshot_branches(task, w->walk.branches);
}

static inline void hold_trail(struct walker *w, const struct task_struct *task)
{
	const uint64_t owner = w->image + ((uint64_t)task->pid << 40);

	if (w->trail_slot != UINT32_MAX)
		return;

	w->trail_slot = (uint32_t)task->pid % settings.trail_count;

	struct trail_slot *slot = held_trail_slot(w);

	if (!slot || !try_lock(&slot->is_busy)) {
		w->trail_slot = UINT32_MAX;
	} else if (slot->owner != owner) {
		slot->owner = owner;
		slot->trail.sequence = slot->copies_left = slot->trail.is_rooted = 0;
	}
}

/* Whether the walk ran into code that user space may know more of. */
static inline bool lacks_rules(const struct walker *w)
{
	/* A return address in no known mapping may be in a library that has just been loaded. */
	return w->walk.end == END_PENDING ||
	       (w->walk.end == END_BAD_ADDRESS && !w->process.has_rootless_stacks);
}

/* Ends a walk that is no longer sure. Returns whether the stack must be copied instead. */
static inline bool stitch_and_guess(struct walker *w, const struct task_struct *task)
{
	struct walk *walk = &w->walk;

	if ((settings.sources & USE_STITCH) && (walk->leaves_trail || walk->end != END_ROOT))
		hold_trail(w, task);

	struct trail_slot *slot = settings.sources & USE_STITCH ? held_trail_slot(w) : NULL;

	if (slot && walk_is_stuck(walk) && (slot->trail.is_rooted || !slot->copies_left) &&
	    walk_join_trail(w))
		w->record.joins = slot->trail.sequence;
	/* After a copy, only user space's trail may have the root, until a walk reaches it. */
	if (slot && slot->copies_left && walk->end == END_LBR) {
		slot->copies_left--;
		w->missing_pc = 0;
		return true;
	}
	if (walk_is_stuck(walk))
		walk_over_gaps(w);
	if (slot && lacks_rules(w))
		slot->copies_left = MAX_HANDOVER_COPIES;
	else if (slot && walk->leaves_trail)
		w->record.sequence = walk_leave_trail(w, ++slot->last_sequence ?: 1);
	if (slot && walk->end == END_ROOT)
		slot->copies_left = 0;
	return lacks_rules(w);
}

/* Returns whether the stack must be copied instead. */
WALK_FUNCTION int walk_user_stack(struct walker *w)
{
	WALK_CHECK(w);

	struct task_struct *task = bpf_get_current_task_btf();
	const struct cpu_state *state = user_state(task);
	struct stack_record *record = &w->record;
	struct walk *walk = &w->walk;

	record->form = FORM_WALKED;
	w->window_size = walk->stack_top = 0;
	if (!settings.sources || (uint16_t)state->cs != USER_CS_64) {
		record->generation = GENERATION_CURRENT;
		record->words[0] = step_word(STEP_LEAF, 0, state->ip);
		record->user_count = 1;
		record->end = settings.sources ? END_FOREIGN : END_NOT_WALKED;
		return false;
	}

	const uint32_t pid = record->head.pid; /* Linux 6.1 takes a key only from the stack */
	const struct loaded_process *process = bpf_map_lookup_elem(&processes, &pid);

	w->process = process ? *process : (struct loaded_process){ 0 };
	w->image = task->group_leader->start_time + task->self_exec_id;
	w->cache_owner = w->image ^ (uint64_t)w->process.generation << 40;
	w->seen_witness = 0;
	w->used_learned = false;
	find_return_hooks(w, task);
	copy_registers(walk->registers, state);
	walk->pc = state->ip;
	walk->known_registers = (1 << GENERAL_REGISTERS) - 1;
	walk->stack_top = stack_top(task, state->sp);
	walk->thread_pointer = task->thread.fsbase;
	walk->sources = settings.sources;
	walk_start(w, STEP_LEAF);
	walk_on(w);

	const bool needs_copy = stitch_and_guess(w, task);

	record->generation = w->used_learned ? GENERATION_LEARNED : w->process.generation;
	record->user_count = walk->word_count;
	record->held_count = walk->held_count;
	record->end = walk->end;
	return needs_copy;
}

WALK_LOOP_BODY(unhook_in_piece)
{
	const struct stack_slot *hook = &w->hooks[w->hook_index++ % MAX_RETURN_HOOKS];
	const uint64_t offset = hook->address - w->window_start;
	uint64_t *word = (uint64_t *)&w->piece.bytes[offset % PAGE_BYTES];

	if (offset < w->window_size && *word == w->trampoline)
		*word = hook->value;
	return WALK_GO_ON;
}

struct copy_frame {
	void *ctx;
	struct walker *w;
};

static long send_piece(uint32_t turn, const struct copy_frame *frame)
{
	struct walker *w = frame->w;
	struct copy_words *copy = &w->copy;
	const uint64_t offset = w->copy_offset, address = copy->address + offset;
	const uint64_t top = w->walk.stack_top;

	if ((top && address >= top) || w->copied_pages >= MAX_COPY_PAGES)
		return WALK_STOP;
	w->copy_offset += PAGE_BYTES - address % PAGE_BYTES;
	/* Below a known top, a missing page is an untouched part of some large local. */
	if (!move_window(w, address))
		return top || !turn ? WALK_GO_ON : WALK_STOP;
	w->hook_index = 0;
	if (w->hook_count)
		WALK_REPEAT(w->hook_count, unhook_in_piece, w);

	uint64_t size = w->window_size + 7;

	w->piece.offset = offset;
	w->piece.size = size;
	barrier_var(size);
	if (size > PAGE_BYTES ||
	    !send_record(frame->ctx, &w->piece, offsetof(struct piece_record, bytes) + size))
		return WALK_STOP;
	copy->size = offset + size;
	w->copied_pages++;
	return WALK_GO_ON;
}

/*
 * A copy starts at the leaf, unless the walk has passed a huge frame or changed stacks, which no
 * copy could span. Then its frames are kept, and the copy starts where it stopped.
 */
WALK_FUNCTION int choose_copy_start(struct walker *w)
{
	WALK_CHECK(w);

	struct task_struct *task = bpf_get_current_task_btf();
	const struct cpu_state *state = user_state(task);
	struct copy_words *copy = &w->copy;
	struct walk *walk = &w->walk;

	if (walk->registers[DWARF_RSP] - state->sp < MAX_COPY_PAGES * PAGE_BYTES / 2 ||
	    walk->end == END_LBR || walk->has_guessed || walk->is_adrift) {
		copy_registers(copy->registers, state);
		copy->registers[DWARF_RIP] = state->ip;
		copy->known_registers = (1 << GENERAL_REGISTERS) - 1;
		copy->first_step = STEP_LEAF;
		w->record.user_count = 0;
		return 0;
	}
	__builtin_memcpy(copy->registers, walk->registers, sizeof(walk->registers));
	copy->registers[DWARF_RIP] = walk->pc;
	copy->known_registers = walk->known_registers;
	copy->first_step = walk->entered_by;
	/* The frame that it stopped in is entered again. */
	if (walk->end == END_PENDING)
		w->record.user_count = walk->words_before_frame;
	walk->branch_count = 0;
	walk->stack_top = stack_top(task, walk->registers[DWARF_RSP]);
	return 0;
}

static inline void copy_user_stack(void *ctx, struct walker *w)
{
	struct copy_frame frame = { ctx, w };

	choose_copy_start(w);
	bpf_probe_read_user(w->copy.code, sizeof(w->copy.code),
			    (const void *)w->copy.registers[DWARF_RIP]);
	w->copy.address = (w->copy.registers[DWARF_RSP] - RED_ZONE) & ~7ULL;
	w->copy.size = w->copy_offset = w->copied_pages = 0;
	w->piece.head = w->record.head;
	w->piece.head.kind = RECORD_STACK_PIECE;
	bpf_loop(MAX_COPY_SPAN / PAGE_BYTES, send_piece, &frame, 0);

	const uint64_t walked = w->record.user_count;

	if (walked <= MAX_WORDS)
		*(struct copy_words *)&w->record.words[walked] = w->copy;
	w->record.form = FORM_COPIED;
	w->record.user_count += COPY_WORDS;
}

WALK_LOOP_BODY(append_branch)
{
	const struct walk_branch *branch = &w->walk.branches[w->record.branch_count % MAX_BRANCHES];
	const uint64_t used = words_in_use(&w->record);

	if (used > RECORD_WORDS - 2)
		return WALK_STOP;
	w->record.words[used] = branch->call_site;
	w->record.words[used + 1] = branch->target;
	w->record.branch_count++;
	return WALK_GO_ON;
}

/* One step of the plain walk that the kernel makes, with `pc` and `cfa` as its ip and rbp. */
WALK_LOOP_BODY(append_chain)
{
	const uint64_t used = words_in_use(&w->record), rbp = w->walk.cfa;

	if (used >= RECORD_WORDS)
		return WALK_STOP;
	w->record.words[used] = w->walk.pc;
	w->record.chain_count++;
	if (!walk_load(w, rbp + 8))
		return WALK_STOP;
	w->walk.pc = w->walk.loaded;
	w->walk.cfa = walk_load(w, rbp) ? w->walk.loaded : 0;
	return WALK_GO_ON;
}

WALK_FUNCTION int append_evidence(struct walker *w)
{
	WALK_CHECK(w);
	WALK_REPEAT(w->walk.branch_count, append_branch, w);
	if (settings.keeps_lone_stacks) {
		const struct cpu_state *state = user_state(bpf_get_current_task_btf());

		w->walk.pc = state->ip;
		w->walk.cfa = state->bp;
		WALK_REPEAT(MAX_DEPTH, append_chain, w);
	}
	return 0;
}

enum stack_part {
	USER_PART = 1,
	KERNEL_PART = 2,
	CACHED_KERNEL_PART = 4,
};

/* Sends the record, and gives the walker back. */
static inline void finish_stack(void *ctx, struct walker *w, unsigned parts)
{
	struct stack_record *record = &w->record;

	if ((parts & USER_PART) && has_user_stack(bpf_get_current_task_btf()) &&
	    walk_user_stack(w) && (!learn_mapping(w) || walk_user_stack(w)))
		copy_user_stack(ctx, w);
	if ((parts & KERNEL_PART) && settings.sources)
		append_kernel_frames(ctx, record);
	if ((parts & CACHED_KERNEL_PART) && settings.sources)
		append_cached_kernel_frames(ctx, w);
	if (record->form == FORM_COPIED ||
	    (settings.keeps_lone_stacks && record->form == FORM_WALKED))
		append_evidence(w);

	const uint64_t used = words_in_use(record);
	const bool is_sent =
		used <= RECORD_WORDS &&
		send_record(ctx, record, offsetof(struct stack_record, words) + 8 * used);
	struct trail_slot *slot = settings.sources & USE_STITCH ? held_trail_slot(w) : NULL;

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
