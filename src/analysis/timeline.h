/*
 * When a profile's samples were taken, in slices of equal length. The slices widen as the run goes
 * on, so that their number has a limit.
 */
#pragma once

#include "model/sample.h"

struct timeline_options {
	uint32_t max_slices; /* 0 keeps no timeline */
	/*
	 * Without it, samples that share their thread, event and state are counted under the first
	 * profile entry that had these. That takes far less memory, but cannot be filtered by
	 * stack.
	 */
	bool tells_stacks_apart;
};

/* A sleep may last for many slices, among which its period is shared evenly. */
struct timeline_cell {
	uint32_t entry; /* in the profile */
	uint32_t first_slice, slice_count;
	uint32_t samples; /* that began in the first slice */
	uint64_t period;
};

struct timeline_track {
	uint32_t counted_entry; /* the entry under which this one's samples go, plus one */
	uint32_t last_cell;	/* plus one */
};

struct timeline {
	struct timeline_options options;
	uint64_t slice_time; /* nanoseconds */
	uint32_t slice_count;
	ARRAY(struct timeline_cell) cells;   /* roughly in the order of time */
	ARRAY(struct timeline_track) tracks; /* by entry */
	struct table first_entries;
};

void timeline_init(struct timeline *timeline, struct timeline_options options);
void timeline_deinit(struct timeline *timeline);

/* `time` counts from the timeline's start. These are false when memory runs out. */
bool timeline_add(struct timeline *timeline, uint32_t entry, const struct sample *sample,
		  uint64_t time);
bool timeline_extend(struct timeline *timeline, uint64_t until);
