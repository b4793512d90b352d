// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * A runtime's frames, as a list of items, newest first: some frames, then their place among the
 * native ones, then more frames. A place is an address on the stack.
 */
#pragma once

#include <stdint.h>

enum runtime_item_kind {
	ITEM_FRAME,	/* `value` is its identity, which nothing else has even after it is freed */
	ITEM_CALLED_BY, /* the native frame that holds `value` runs them; for 0, the next evaluator
			 */
	ITEM_IN_PLACE_OF, /* they are what the generated frame that holds `value` stands for */
	ITEM_BREAK,	  /* older frames could not be read */
	/*
	 * They stand for the native frame whose return address lies at `value`, if that is not 0,
	 * and whose pc lies at an address that ends in `position`. With no such frame they are
	 * stale.
	 */
	ITEM_IF_FRAME_FITS,
	/* These two are no places. They stand among the frames, for others that are missing. */
	ITEM_LOST_INLINED,
	ITEM_LOST_CALLER,
	/* A runtime that walks itself has only these. Each stands for the frame of one step. */
	ITEM_AT_STEP, /* as ITEM_FRAME */
	ITEM_PARKED,  /* frames that are kept off the stack for now */
};

#define ITEM_STEP_SHIFT 16
#define POSITION_UNKNOWN UINT32_MAX

struct runtime_item {
	uint64_t value;
	uint32_t position; /* in the frame's code, as the runtime counts */
	uint16_t kind;
	uint16_t step; /* the leaf's is 1 */
};
