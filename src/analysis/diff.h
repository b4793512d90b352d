/* Two views laid over each other, matched by names alone. analysis/diff_builder.h makes it. */
#pragma once

#include "analysis/view.h"

enum side {
	BEFORE,
	AFTER,
	SIDE_COUNT
};

enum measure_kind {
	SELF,
	TOTAL,
	MEASURE_COUNT
};

struct measure {
	uint64_t weights[SIDE_COUNT]; /* each in its own side's unit */
	bool is_significant;
};

struct change {
	uint32_t label;
	bool is_unmatched; /* it is named by its offset in a build that only one side has */
	struct measure measures[MEASURE_COUNT];
};

/* Turns a side's weights into absolute amounts for one run, such as samples into time. */
struct scale {
	enum weight_unit unit;
	double factor;
};

struct diff {
	const struct view *sides[SIDE_COUNT];
	uint32_t run_counts[SIDE_COUNT]; /* each file is a run */
	struct scale scales[SIDE_COUNT];
	enum measure_kind ranked_by;
	bool is_absolute;
	/* What counts as 100% on each side: its own total or, if absolute, as much as BEFORE's. */
	double wholes[SIDE_COUNT];
	/*
	 * The labels and nodes of both, with no catalog, profile or stacks. Its weights are the sum
	 * of the two sides' shares, so that what has vanished shows as well as what is new.
	 */
	struct view shape;
	ARRAY(uint64_t) node_totals[SIDE_COUNT]; /* by the shape's node */
	ARRAY(struct change) changes;		 /* by the shape's label */
	/* The functions' labels: the significant changes and then the rest, each largest first. */
	ARRAY(uint32_t) ranked;
	struct string_pool names[LABEL_KIND_COUNT];
};

static inline double diff_percent(const struct diff *diff, enum side side, uint64_t weight)
{
	return diff->wholes[side] > 0 ? 100.0 * (double)weight / diff->wholes[side] : 0;
}

/* The change, in percentage points. */
static inline double diff_points(const struct diff *diff, const uint64_t weights[SIDE_COUNT])
{
	return diff_percent(diff, AFTER, weights[AFTER]) -
	       diff_percent(diff, BEFORE, weights[BEFORE]);
}

static inline double diff_amount(const struct diff *diff, enum side side, uint64_t weight)
{
	return (double)weight * diff->scales[side].factor;
}

static inline bool diff_has_one_unit(const struct diff *diff)
{
	return diff->scales[BEFORE].unit == diff->scales[AFTER].unit;
}

static inline bool diff_has_empty_side(const struct diff *diff)
{
	return !diff->sides[BEFORE]->total || !diff->sides[AFTER]->total;
}

static inline bool change_is_significant(const struct change *change)
{
	return change->measures[SELF].is_significant || change->measures[TOTAL].is_significant;
}
