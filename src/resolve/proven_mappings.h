/*
 * Our list of a process's mappings can be wrong for a while: records of new ones may have been
 * lost, or a file with no build id replaced before we opened it. A sample from then is resolved
 * against only those mappings that are proven, so that it gets no name rather than a false one.
 */
#pragma once

#include "process/process.h"

/* A zeroed one is ready. */
struct proven_mappings {
	struct process view;
};

/* The process itself if all is well, else a view of it that lasts until the next call. */
const struct process *proven_mappings_view(struct proven_mappings *proven,
					   struct process_table *table,
					   const struct process *process,
					   const struct event *event);

void proven_mappings_deinit(struct proven_mappings *proven);
