/* Where in one function the samples lie. */
#pragma once

#include "analysis/view.h"

struct hot_spot {
	uint32_t location;
	struct source_line line; /* the function's own, even in an inlined callee */
	uint64_t self;		 /* the samples that were taken here */
	uint64_t total;		 /* those, and the ones below a call that is made here */
};

struct hot_spots {
	ARRAY(struct hot_spot) list; /* by module, then by address */
};

/* The label must be a function's. A recursive stack counts once for each location in it. */
int hot_spots_find(struct hot_spots *spots, const struct view *view, uint32_t label,
		   bool hides_kernel, struct error *err);

static inline void hot_spots_deinit(struct hot_spots *spots)
{
	array_deinit(&spots->list);
}
