/* What perf.data files say of the code outside their kernels' own text. */
#pragma once

#include "base/array.h"
#include "model/kernel_part.h"
#include "symbol/query.h"

struct recorded_part {
	uint32_t kernel; /* a module of the catalog */
	struct kernel_part part;
};

typedef ARRAY(struct recorded_part) recorded_part_list;

/* The BPF function at the address. NULL if there was none, or several by turns. */
const struct kernel_part *recorded_parts_find_function(const recorded_part_list *parts,
						       const struct query *query);

/* Whether the module `owner` is listed, but never around the code from `start` to the address. */
bool recorded_parts_place_elsewhere(const recorded_part_list *parts, const struct query *query,
				    uint32_t owner, uint64_t start);
