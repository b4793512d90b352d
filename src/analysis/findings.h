/* Draws from a view what a reader wants to know. */
#pragma once

#include "analysis/rankings.h"
#include "analysis/view_builder.h"
#include "model/findings.h"

/* The findings must be zeroed. The view gains the nodes of the wakers' stacks. */
int findings_gather(struct findings *findings, struct view *view, enum rank_order order,
		    struct error *err);
