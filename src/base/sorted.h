/* Bisection of structs that are sorted by a uint64_t member. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* How many of the items have a `member` of at most `limit`. */
#define sorted_count_up_to(items, count, member, limit) \
	sorted_count(items, count, sizeof(*(items)), offsetof(__typeof__(*(items)), member), limit)

/* How many have one below `limit`: the index of the first at or above it. */
#define sorted_count_below(items, count, member, limit) \
	((limit) ? sorted_count_up_to(items, count, member, (limit)-1) : 0)

static inline size_t sorted_count(const void *items, size_t count, size_t item_size,
				  size_t member_offset, uint64_t limit)
{
	size_t low = 0, high = count;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;
		const void *member = (const char *)items + middle * item_size + member_offset;

		if (*(const uint64_t *)member <= limit)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}
