/* Things in the order of their weight. analysis/rankings.h makes them. */
#pragma once

#include <stdint.h>

#include "base/array.h"

struct rank {
	uint32_t id; /* a label, thread, module or location */
	uint64_t self, total;
};

struct ranking {
	ARRAY(struct rank) ranks;
};

static inline void ranking_deinit(struct ranking *ranking)
{
	array_deinit(&ranking->ranks);
}
