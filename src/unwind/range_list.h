/* Address ranges in order, without overlaps. */
#pragma once

#include "base/sorted.h"
#include "binary/image.h"

static inline bool range_holds(struct address_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

static inline int range_compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct address_range *)a)->start,
		       ((const struct address_range *)b)->start);
}

/* NULL if none holds the address. */
static inline struct address_range *range_list_find(const range_list *list, uint64_t address)
{
	const size_t count = sorted_count_up_to(list->items, list->count, start, address);

	return count && address < list->items[count - 1].end ? &list->items[count - 1] : NULL;
}
