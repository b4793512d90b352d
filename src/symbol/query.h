/* Locations are named in batches: all of one module, by address. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct query {
	uint64_t address;
	uint32_t module, location;
};

struct query_batch {
	struct query *items;
	size_t count;
};
