/* Counts the taken branches that a sample brings, and the straight runs between them. */
#pragma once

#include "resolve/context.h"
#include "resolve/frame_list.h"

/* Adds them to the catalog, under the sample's thread and event. */
void branch_history_count(const struct resolve_context *context, const struct stack_scope *scope,
			  const struct raw_sample *raw, const struct sample *sample);
