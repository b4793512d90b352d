// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Sends a copy of the user stack, for user space to walk once it has built the missing rules. */
#pragma once

#include "bpf/live_walker.h"

#define RED_ZONE 128

LOOP_BODY(unhook_in_piece, struct walker, w)
{
	const struct stack_slot *hook = &w->hooks[w->hook_index++ % MAX_RETURN_HOOKS];
	const uint64_t offset = hook->address - w->window_start;
	uint64_t *word = (uint64_t *)&w->piece.bytes[offset % PAGE_BYTES];

	if (offset < w->window_size && *word == w->trampoline)
		*word = hook->value;
	return LOOP_GO_ON;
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
		return LOOP_STOP;
	w->copy_offset += PAGE_BYTES - address % PAGE_BYTES;
	/* Below a known top, a missing page is an untouched part of some large local. */
	if (!move_window(w, address))
		return top || !turn ? LOOP_GO_ON : LOOP_STOP;
	w->hook_index = 0;
	if (w->hook_count)
		REPEAT(w->hook_count, unhook_in_piece, w);

	uint64_t size = w->window_size + 7;

	w->piece.offset = offset;
	w->piece.size = size;
	barrier_var(size);
	if (size > PAGE_BYTES ||
	    !send_record(frame->ctx, &w->piece, offsetof(struct piece_record, bytes) + size))
		return LOOP_STOP;
	copy->size = offset + size;
	w->copied_pages++;
	return LOOP_GO_ON;
}

/*
 * A copy starts at the leaf, unless the walk has passed a huge frame or changed stacks, which no
 * copy could span, or has just left a runtime's frames, which are best read now. Then its frames
 * are kept, and the copy starts where it stopped.
 */
CHECKED_ONCE int choose_copy_start(struct walker *w)
{
	REQUIRE(w);

	struct task_struct *task = bpf_get_current_task_btf();
	const struct cpu_state *state = user_state(task);
	struct copy_words *copy = &w->copy;
	struct walk *walk = &w->walk;
	const bool is_near =
		walk->registers[DWARF_RSP] - state->sp < MAX_COPY_PAGES * PAGE_BYTES / 2;

	if ((is_near && !(walk->entered_by == STEP_RUNTIME && walk->end == END_PENDING)) ||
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
