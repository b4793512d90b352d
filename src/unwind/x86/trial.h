/* The steps that all parts of a survey share: tracing on an assumption, and judging the result. */
#pragma once

#include "unwind/x86/survey.h"

static inline const struct op *op_at(const struct survey *survey, uint32_t index)
{
	return &survey->flow.listing->ops.items[index];
}

/* Keeps the last trace if `is_good`, else undoes it. Returns `is_good`. */
bool trial_settle(struct survey *survey, bool is_good);

struct trace trial_as_function(struct survey *survey, uint32_t start);

/* Where a sure function shares code with another and disagrees on its frame, neither is believed.
 */
struct trace trial_as_sure_function(struct survey *survey, uint32_t start);

/* Calls are made with rsp at a multiple of 16, so a function starts 8 from where its body is. */
bool trial_fits_calls(const struct trace *trace);

bool trial_is_proven(const struct trace *trace);
