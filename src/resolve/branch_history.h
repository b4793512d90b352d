/* Counts the taken branches that a sample brings, and the straight runs between them. */
#pragma once

#include "process/process.h"
#include "resolve/context.h"

/* Adds them to the catalog, in which `thread` is the sample's. */
void branch_history_count(const struct resolve_context *context, const struct process *process,
			  const struct event *event, uint32_t thread);
