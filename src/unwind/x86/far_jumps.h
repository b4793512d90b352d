/* Finds the code that jumps into a range from afar, as a function does into its cold part. */
#pragma once

#include "unwind/range_list.h"

/*
 * Lists the target, and `margin` bytes to each side of any bytes in `code` that look like such a
 * jump. False when memory runs out.
 */
bool far_jumps_list_sources(struct image *image, struct address_range code,
			    struct address_range target, uint64_t margin, range_list *ranges);
