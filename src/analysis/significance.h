/*
 * Tells the changes in a diff that are beyond noise. Of diffs between runs that are alike, about
 * one in a hundred has any such change, however many functions there are.
 */
#pragma once

#include "analysis/diff.h"

/*
 * Sets `is_significant` in the diff's ranked changes. `merged_labels` gives, for each side, the
 * diff's label for each of the side's own. False when memory runs out.
 */
bool judge_changes(struct diff *diff, uint32_t *const merged_labels[SIDE_COUNT]);
