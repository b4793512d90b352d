/* What the text and json reports tell of a view, heaviest first. */
#pragma once

#include "analysis/activity.h"
#include "analysis/rankings.h"
#include "analysis/spans.h"
#include "analysis/view_builder.h"
#include "analysis/waits.h"

/* The stacks that look alike. */
struct stack_finding {
	uint32_t node, state, event_type;

	uint32_t entry, thread, stack; /* of one of its samples */
	uint64_t weight, samples, unchecked;
	bool is_complete;
	uint32_t first_waker, waker_count; /* in `wakers` */
};

/* Who ended the sleeps in one stack. */
struct waker_finding {
	uint32_t stack; /* before sorting */
	uint32_t who;	/* its thread or, if wakers are summed by name, that string */
	uint32_t node;	/* of the waker's own stack; 0 if that was not kept */

	uint32_t thread;
	uint64_t weight, samples;
	bool has_namesakes; /* it stands for several threads of its name */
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
	struct waits waits; /* of time off the CPU */
	struct spans spans; /* of locks and timed calls */
	struct ranking functions;
	struct ranking libraries;
	struct ranking threads;
	struct ranking waker_names; /* strings */
	bool has_waker_stacks;
	struct ranking precise_locations;
	bool has_skid; /* some precise location is not the leaf of its stack */
	/* Modules. `self` weighs the stacks with an unnamed leaf, `total` with any such frame. */
	struct ranking unnamed;
	struct ranking missing;	    /* modules that could not be read, weighed in the same way */
	struct ranking approximate; /* modules, by their frames that are so */
	ARRAY(struct stack_finding) stacks;
	ARRAY(struct waker_finding) wakers;
	ARRAY(struct break_finding) breaks;
};

void findings_deinit(struct findings *findings);

struct findings_options {
	enum rank_order order; /* of the functions */
	bool sums_wakers_by_name;
	size_t shown_stacks; /* if the view has no tree, only so many of the heaviest get a node */
};

/* The findings must be zeroed. Only a view with a tree has waits and wakers, whose nodes it gains.
 */
int findings_gather(struct findings *findings, struct view *view, struct findings_options options,
		    struct error *err);
