/* Growable arrays. A zeroed one is empty. Growing moves the items. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define COUNT_OF(fixed_array) (sizeof(fixed_array) / sizeof((fixed_array)[0]))

/* -1, 0 or 1, for sorting. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define ARRAY(type)                      \
	struct {                         \
		__typeof__(type) *items; \
		size_t count, capacity;  \
	}

/* Makes room for `extra` more items. False when memory runs out, with the array unchanged. */
#define array_reserve(array, extra)                                                \
	((array)->capacity - (array)->count >= (size_t)(extra) ||                  \
	 array_grow(&(array)->items, &(array)->capacity, (array)->count + (extra), \
		    sizeof(*(array)->items)))

/* False when memory runs out. */
#define array_push(array, ...)      \
	(array_reserve(array, 1) && \
	 ((array)->items[(array)->count] = (__VA_ARGS__), ++(array)->count))

/* Adds zeroed items until there are `wanted`. False when memory runs out. */
#define array_extend(array, wanted)                                       \
	((array)->count >= (wanted) ||                                    \
	 (array_reserve(array, (wanted) - (array)->count) &&              \
	  (memset((array)->items + (array)->count, 0,                     \
		  ((wanted) - (array)->count) * sizeof(*(array)->items)), \
	   (array)->count = (wanted), true)))

#define array_last(array) (&(array)->items[(array)->count - 1])

#define array_for_each(item, array)                              \
	for (__typeof__(*(array)->items) *item = (array)->items; \
	     (size_t)((item) - (array)->items) < (array)->count; (item)++)

#define array_sort(array, compare)                                                                \
	((array)->count ? qsort((array)->items, (array)->count, sizeof(*(array)->items), compare) \
			: (void)0)

#define array_deinit(array) \
	(free((array)->items), (array)->items = NULL, (array)->count = (array)->capacity = 0)

/* Scope guard for a local array. */
#define AUTO_ARRAY __attribute__((cleanup(array_release)))

bool array_grow(void *items_address, size_t *capacity, size_t needed, size_t item_size);

static inline void array_release(void *array)
{
	free(*(void **)array);
}
