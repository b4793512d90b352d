#include "unwind/function_bounds.h"

#include "unwind/fde.h"

struct collector {
	struct function_bounds *bounds;
	bool out_of_memory;
};

static void collect(void *context, const struct fde *fde)
{
	struct collector *collector = context;

	if (!array_push(&collector->bounds->ranges, fde->range))
		collector->out_of_memory = true;
}

bool function_bounds_init(struct function_bounds *bounds, struct image *image)
{
	struct collector collector = { bounds };
	size_t kept = 0;

	*bounds = (struct function_bounds){ 0 };
	fde_visit_image(image, collect, &collector);
	array_sort(&bounds->ranges, range_compare_starts);
	array_for_each(range, &bounds->ranges)
		if (!kept || range->start >= bounds->ranges.items[kept - 1].end)
			bounds->ranges.items[kept++] = *range;
	bounds->ranges.count = kept;
	return !collector.out_of_memory;
}

void function_bounds_deinit(struct function_bounds *bounds)
{
	array_deinit(&bounds->ranges);
}

const struct address_range *function_bounds_find(const struct function_bounds *bounds,
						 uint64_t address)
{
	return range_list_find(&bounds->ranges, address);
}
