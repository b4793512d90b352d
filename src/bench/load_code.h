/* The code that the loads run. It is compiled twice: with frame pointers, and without. */
#pragma once

#include "bench/load.h"

struct load_state {
	const struct load *load;
	uint64_t steps;
	int to_partner, from_partner;
	uint64_t last_tick, stalled_ticks; /* of the time-stamp counter */
};

/* Start routines for a thread, which take a struct load_state. */
void *load_with_frame_pointers(void *argument);
void *load_without_frame_pointers(void *argument);
