/* Judges each method's lone stacks by the merged ones. */
#pragma once

#include "analysis/comparison.h"
#include "binary/image_store.h"

/*
 * The comparison must be zeroed. The view should show user frames alone, without inlines, and
 * gains the lone stacks' nodes. `images` may be NULL, at the price of less certain breakers.
 */
int comparison_build(struct comparison *comparison, struct view *view, struct image_store *images,
		     size_t exhibit_count, struct error *err);
void comparison_deinit(struct comparison *comparison);
