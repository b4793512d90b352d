/* A view's weight over time. */
#pragma once

#include "analysis/view.h"

struct slice {
	uint64_t weight;
	uint64_t running; /* the part of the weight that was on a CPU */
	uint64_t samples; /* that began in it */
};

/* It has no slices if the profile has no times. */
struct activity {
	uint64_t start; /* nanoseconds since the run's start */
	uint64_t slice_time;
	ARRAY(struct slice) slices;
};

/* The activity must be zeroed. False when memory runs out. */
bool activity_measure(struct activity *activity, const struct view *view);

static inline void activity_deinit(struct activity *activity)
{
	array_deinit(&activity->slices);
}

/* For each profile entry, its place in the view's stacks plus one, or 0. The caller frees it. */
uint32_t *view_index_stacks(const struct view *view);

/* A cell's weight, which is shared among this many of its slices. */
struct cell_weight {
	uint64_t weight;
	uint32_t slice_count;
};

static inline struct cell_weight view_weigh_cell(const struct view *view,
						 const struct timeline_cell *cell)
{
	return view->unit == WEIGHT_IN_SAMPLES
		       ? (struct cell_weight){ cell->samples, 1 }
		       : (struct cell_weight){ cell->period, cell->slice_count };
}
