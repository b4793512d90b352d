/*
 * Joins a stack that lacks its root to the very record that the walker checked it against.
 * bpf/walk/trail.h has the evidence.
 */
#pragma once

#include "bpf/walk/state.h"
#include "model/event.h"

/* One thread's last kept stack, joined frames included. A zeroed one is empty. */
struct stitch_base {
	uint32_t sequence;
	uint32_t end;
	ARRAY(uint64_t) words;
	ARRAY(uint64_t) slots; /* one for each frame, or none */
};

/* A walk's words with any joined ones after them. */
struct stitched_stack {
	struct address_list words;
	struct address_list slots; /* as in struct walked_stack; it may end before the words do */
	uint32_t own_count;	   /* the words that are not joined */
	uint32_t end;		   /* never END_JOINED */
	uint64_t storage[MAX_WORDS + MAX_DEPTH];
	uint64_t slot_storage[MAX_DEPTH];
};

/* Without the record that it names, the stack stays truncated. `base` may be NULL. */
void stitch(struct stitch_base *base, const struct walked_stack *walked,
	    struct stitched_stack *out);

void stitch_base_deinit(struct stitch_base *base);
