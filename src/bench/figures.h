/* Turns an experiment's observations into what users read. */
#pragma once

#include "analysis/estimate.h"
#include "bench/experiment.h"

/* Costs are microseconds for each sample. */
enum figure {
	FIGURE_SLOWDOWN, /* percent of the wall time */
	FIGURE_TARGET,	 /* the subject's extra CPU time */
	FIGURE_STALL,	 /* the part of that which a built-in load saw as gaps in its clock */
	FIGURE_PROFILER,
	FIGURE_TOTAL,
	FIGURE_BYTES,
	FIGURE_COUNT
};

struct method_figures {
	struct estimate of[FIGURE_COUNT];
	uint64_t samples, complete, lost;
};

struct subject_figures {
	struct method_figures of[METHOD_COUNT];
};

struct figures {
	struct estimate switch_cost; /* nanoseconds */
	struct subject_figures subjects[];
};

/* To be freed. NULL when memory runs out. */
struct figures *figures_new(const struct experiment *experiment);
