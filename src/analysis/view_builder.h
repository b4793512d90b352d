/* Makes a view of a profile, and keeps it up to date for the cost of a pass over its nodes. */
#pragma once

#include "analysis/filter.h"
#include "analysis/view.h"
#include "base/scope.h"

enum weighing {
	WEIGH_AUTO,  /* time off the CPU; else the period if it varies; else samples */
	WEIGH_PLAIN, /* time off the CPU; else samples */
	WEIGH_SAMPLES,
	WEIGH_PERIOD,
	WEIGH_LIVE, /* of allocations, only the bytes that were not freed; else as WEIGH_PERIOD */
};

struct view_options {
	struct filter filter;
	struct display_options display;
	enum weighing weighing;
	bool has_no_tree; /* for a caller that needs only the labels, and view_visit */
};

/* NULL means no memory. */
struct view *view_new(void);
void view_free(struct view *view);
DEFINE_RELEASE(view)

/*
 * Brings the view up to date. Name the catalog's locations first. Of several events that cannot be
 * added up, it shows the first, unless the filter chooses.
 *
 * Only what is new gets expanded. Labels and nodes keep their ids and their strings, unless the
 * profile was reset, a location was renamed, or the display or the choice of frames has changed.
 * Reset the profile whenever the catalog is renewed. After a failure, the view is fit only to be
 * updated again or freed.
 */
int view_update(struct view *view, const struct catalog *catalog, const struct profile *profile,
		const struct view_options *options, struct error *err);

/*
 * Expands any other stack of the catalog, such as a waker's, as of the last update. Its nodes get
 * no weight. `node` is 0 if the choice of frames hides it.
 */
int view_place(struct view *view, uint32_t thread, uint32_t stack, uint32_t *node,
	       struct error *err);

/*
 * Gives the leaf node of one of the view's stacks. A view with no tree has its nodes as scratch
 * space, in which this expands the stack anew, in place of all others. False when memory runs out.
 */
bool view_visit(const struct view *view, const struct view_stack *stack, uint32_t *leaf);
