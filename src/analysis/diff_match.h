/* Whether the two sides of a diff are alike enough for their names to mean the same. */
#pragma once

#include "analysis/diff.h"

/* Whether the label names code by its offset, in a build that the other view does not have. */
bool label_is_unmatched(const struct view *view, const struct label *label,
			const struct view *other);

/* Logs a warning if much of either side has no counterpart in the other. */
void diff_warn_of_mismatch(const struct diff *diff);

/* Whether any thread name, or whatever else stands above the stacks, is in both views. */
bool views_share_a_group(const struct view *before, const struct view *after);
