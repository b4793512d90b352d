/* The part of a stack that its program's author would know it by. */
#pragma once

#include "analysis/view.h"

#define OWN_CALLS 4

/* Labels, nearest to the leaf first. Those that are not used are 0. */
struct own_calls {
	uint32_t labels[OWN_CALLS];
};

/* How near to the author each label is. The caller frees it. NULL means no memory. */
uint8_t *rate_labels(const struct view *view);

/* The nearest of the stack's functions that have its highest rating. */
struct own_calls find_own_calls(const struct view *view, const uint8_t *ratings, uint32_t node);
