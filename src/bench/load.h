/* Built-in programs to measure with. Each does a fixed amount of work, on one CPU. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum load_work {
	WORK_SPIN,
	WORK_CALL,
	WORK_SWITCH, /* trades a byte with another thread */
};

struct load {
	const char *name;
	enum load_work work;
	uint32_t depth;
	uint64_t path_count; /* how many different stacks the work is done under */
	bool has_frame_pointers;
};

/* Each name also exists with the suffix "-fp". False if there is no such load. */
bool load_find(const char *name, struct load *load);

/* `stall` gets the nanoseconds that the load saw itself lose to short interruptions. */
int load_run(const struct load *load, uint64_t steps, uint64_t *stall, struct error *err);
