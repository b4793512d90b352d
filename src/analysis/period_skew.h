/* How far counting samples misleads, where their periods vary. */
#pragma once

#include "analysis/view.h"

/* The process or function whose two shares lie furthest apart. */
struct period_skew {
	const char *name;
	double sample_percent, period_percent;
};

/* The shares are equal unless the view counts samples of varying periods. */
int period_skew_find(struct period_skew *skew, const struct view *view, struct error *err);
