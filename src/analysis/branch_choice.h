/* Which of a catalog's branch counts a filter passes. */
#pragma once

#include "analysis/filter.h"
#include "analysis/flow_graph.h"

/*
 * Lists those of the view's threads and events. Fails with -EINVAL if the filter asks for what the
 * counts do not keep: times, CPUs, or only some of a pool's threads.
 */
int branches_choose(branch_list *chosen, const struct view *view, const struct filter *filter,
		    struct error *err);

/* Whether the filter's function and choice of frames pass a branch or a run with these ends. */
bool filter_passes_code(const struct filter *filter, const struct catalog *catalog, uint32_t first,
			uint32_t second);
