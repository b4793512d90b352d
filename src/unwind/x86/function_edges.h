/* Finds where a function starts and ends by the bytes alone, in code that linkers pad with int3. */
#pragma once

#include "binary/image.h"

/* Constants can look the same, so whoever decodes the code must see that it makes sense. */
bool function_edge_at(struct image *image, uint64_t address);

/* The nearest edge on each side of the address, or that end of `limits` if there is none. */
struct address_range function_edges_find(struct image *image, uint64_t address,
					 struct address_range limits);

/* Whether the binary's linker has left such edges, by a sample from the middle of its code. */
bool function_edges_are_clear(struct image *image, struct address_range code);
