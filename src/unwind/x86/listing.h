/* Some stretches of code, decoded from end to end, and what their ops say of each other. */
#pragma once

#include "unwind/x86/op.h"

/* A zeroed one is empty. */
struct listing {
	ARRAY(struct op) ops;  /* by address */
	ARRAY(uint32_t) cases; /* the ops that each switch leads to, ended by NO_OP */
	bool is_partial;       /* code that is not listed may jump into it */
	bool is_generated;     /* no compiler's habits can be counted on */
	bool out_of_memory;
};

/*
 * Add stretches in order of address, and start a new one wherever an instruction is known to
 * start. Bytes that are no instruction become OP_INVALID. The first op gets the marks.
 */
void listing_add(struct listing *listing, uint64_t address, const uint8_t *bytes, size_t size,
		 uint32_t marks);

/* Call this after the last stretch. It finds the ops' targets, and marks them. */
void listing_link(struct listing *listing);

void listing_deinit(struct listing *listing);

/* The index of the op that holds the address, or NO_OP. */
uint32_t listing_find(const struct listing *listing, uint64_t address);

/* The first op from `index` on that is no filler, or that something leads to. Else NO_OP. */
uint32_t listing_skip_filler(const struct listing *listing, uint32_t index);

static inline uint32_t listing_next(const struct listing *listing, uint32_t index)
{
	return listing->ops.items[index].marks & MARK_LAST ? NO_OP : index + 1;
}
