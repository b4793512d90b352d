/* Two views laid over each other, matched by names alone. analysis/diff_builder.h makes it. */
#pragma once

#include "analysis/view.h"

enum side {
	BEFORE,
	AFTER,
	SIDE_COUNT
};

/* A function's weights, each in its own side's unit. */
struct change {
	uint32_t label;
	uint64_t self[SIDE_COUNT], total[SIDE_COUNT];
};

struct diff {
	const struct view *sides[SIDE_COUNT];
	/*
	 * The labels and nodes of both, with no catalog, profile or stacks. Its weights are the sum
	 * of the two sides' shares, so that what has vanished shows as well as what is new.
	 */
	struct view shape;
	ARRAY(uint64_t) node_totals[SIDE_COUNT]; /* by the shape's node */
	ARRAY(struct change) changes;		 /* by the shape's label */
	ARRAY(uint32_t) ranked; /* the functions' labels, the largest change first */
	struct string_pool names[LABEL_KIND_COUNT];
};

/* The change in share, in percentage points. */
static inline double diff_points(const struct diff *diff, const uint64_t weights[SIDE_COUNT])
{
	return view_percent(diff->sides[AFTER], weights[AFTER]) -
	       view_percent(diff->sides[BEFORE], weights[BEFORE]);
}
