#include "symbol/recorded_parts.h"

const struct kernel_part *recorded_parts_find_function(const recorded_part_list *parts,
						       const struct query *query)
{
	const struct kernel_part *found = NULL;

	array_for_each(recorded, parts) {
		const struct kernel_part *part = &recorded->part;

		if (recorded->kernel != query->module || !part->symbol ||
		    query->address < part->start || query->address >= part->end)
			continue;
		if (found && found->symbol != part->symbol)
			return NULL;
		found = part;
	}
	return found;
}

bool recorded_parts_place_elsewhere(const recorded_part_list *parts, const struct query *query,
				    uint32_t owner, uint64_t start)
{
	bool is_listed = false;

	array_for_each(recorded, parts) {
		const struct kernel_part *part = &recorded->part;

		if (recorded->kernel != query->module || part->owner != owner)
			continue;
		if (part->start <= start && query->address < part->end)
			return false;
		is_listed = true;
	}
	return is_listed;
}
