/* What the text and json reports tell of a view, heaviest first. */
#pragma once

#include "analysis/activity.h"
#include "analysis/rankings.h"
#include "analysis/view_builder.h"

/* The stacks that look alike. */
struct stack_finding {
	uint32_t node, state, event_type;

	uint32_t thread; /* one of those that had it */
	uint64_t weight, samples, unchecked;
	bool is_complete;
	uint32_t first_waker, waker_count; /* in `wakers` */
};

/* Who ended the sleeps in one stack. */
struct waker_finding {
	uint32_t stack; /* before sorting */
	uint32_t thread;
	uint32_t node; /* of the waker's own stack; 0 if that was not kept */

	uint64_t weight, samples;
};

/* Why stacks are not complete. A stack with several marks counts for each reason. */
struct break_finding {
	uint32_t module; /* of the frame that could not be left */
	uint8_t mark, reason;

	uint64_t weight, samples;
	size_t last_stack;
};

struct findings {
	struct activity activity;
	struct ranking functions;
	struct ranking libraries;
	struct ranking threads;
	struct ranking waker_threads;
	struct ranking precise_locations;
	bool has_skid; /* some precise location is not the leaf of its stack */
	/* Modules. `self` weighs the stacks with an unnamed leaf, `total` with any such frame. */
	struct ranking unnamed;
	struct ranking missing; /* modules that could not be read, weighed in the same way */
	ARRAY(struct stack_finding) stacks;
	ARRAY(struct waker_finding) wakers;
	ARRAY(struct break_finding) breaks;
};

void findings_deinit(struct findings *findings);

/* How to get names for a module's addresses. */
const char *unnamed_remedy(const struct module *module);

/* The findings must be zeroed. The view gains the nodes of the wakers' stacks. */
int findings_gather(struct findings *findings, struct view *view, enum rank_order order,
		    struct error *err);
