/* Where functions start and end according to their unwind data, which stripping leaves in place. */
#pragma once

#include "unwind/range_list.h"

struct function_bounds {
	range_list ranges;
};

/* Damaged unwind data gives fewer ranges. False when memory runs out. */
bool function_bounds_init(struct function_bounds *bounds, struct image *image);
void function_bounds_deinit(struct function_bounds *bounds);

/* NULL if no function covers the address. */
const struct address_range *function_bounds_find(const struct function_bounds *bounds,
						 uint64_t address);
