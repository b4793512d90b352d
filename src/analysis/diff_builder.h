#pragma once

#include "analysis/diff.h"

struct diff_options {
	bool merges_stacks; /* give the shape a tree, and not only labels */
	bool from_leaf;	    /* turn the shape's tree upside down */
	bool by_total;	    /* rank by the change in total, rather than in self */
	bool is_absolute;   /* compare amounts, rather than shares */
};

/* The diff must be zeroed. The views must merge libraries, and outlive it. */
int diff_build(struct diff *diff, const struct view *before, const struct view *after,
	       const struct diff_options *options, struct error *err);
void diff_deinit(struct diff *diff);
