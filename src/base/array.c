#include "base/array.h"

#include <string.h>

bool array_grow(void *items_address, size_t *capacity, size_t needed, size_t item_size)
{
	const size_t wanted = MAX(needed, *capacity + *capacity / 2 + 8);
	void *items;

	memcpy(&items, items_address, sizeof(items));
	items = reallocarray(items, wanted, item_size);
	if (!items)
		return false;
	memcpy(items_address, &items, sizeof(items));
	*capacity = wanted;
	return true;
}
