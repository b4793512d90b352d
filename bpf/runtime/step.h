// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * For a runtime that walks itself. At each frame in its own code the walker asks it for one step.
 * It adds an item for that frame, and then calls runtime_step_to or gives up.
 */
#pragma once

#include "bpf/runtime/pass.h"

#ifdef __bpf__
#define stepper walker
#define stepper_walk(w) (&(w)->walk)
#define stepper_load walk_load
#else
/* A walk over a copy of a stack. */
struct stepper {
	struct walk *walk;
	bool (*load)(void *walker, uint64_t address);
	void *walker;
};

#define stepper_walk(w) ((w)->walk)
#define stepper_load(w, address) (w)->load((w)->walker, address)
#endif

/* `subject` is what `describe` gets, if a note is due. */
static inline void runtime_add_frame_at_step(struct runtime_pass *p, const struct walk *s,
					     struct runtime_subject subject, uint32_t position)
{
	runtime_add_frame_as(p, ITEM_AT_STEP | s->depth << ITEM_STEP_SHIFT, subject, position);
}

static inline void runtime_park_at_step(struct runtime_pass *p, const struct walk *s)
{
	runtime_add_item(p, ITEM_PARKED | s->depth << ITEM_STEP_SHIFT, 0, 0);
}

static inline void runtime_step_to(struct walk *s, struct stack_slot slot, uint64_t sp,
				   uint64_t rbp)
{
	s->candidate = slot;
	s->registers[DWARF_RSP] = sp;
	s->registers[DWARF_RBP] = rbp;
	s->known_registers = 1 << DWARF_RSP | 1 << DWARF_RBP;
}
