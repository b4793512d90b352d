#include "process/stub_areas.h"

#include <sys/uio.h>

#include "base/scope.h"

#define MAX_AREA_SIZE (1 << 20)
#define MAX_SPACING 1024
#define MIN_SPACING 8

void stub_areas_deinit(stub_area_list *areas)
{
	array_for_each(area, areas)
		rule_table_deinit(&area->first_stub);
	array_deinit(areas);
}

static void forget(stub_area_list *areas, struct address_range range)
{
	size_t kept = 0;

	array_for_each(area, areas) {
		if (area->range.start < range.end && range.start < area->range.end)
			rule_table_deinit(&area->first_stub);
		else
			areas->items[kept++] = *area;
	}
	areas->count = kept;
}

/* 0 unless the bytes repeat. A mapping is a page or more, so it has room for several stubs. */
static size_t find_spacing(const uint8_t *bytes, size_t size)
{
	const uint8_t *second = memmem(bytes + MIN_SPACING, MAX_SPACING, bytes, MIN_SPACING);
	const size_t spacing = second ? (size_t)(second - bytes) : 0;

	return spacing && memcmp(bytes, second, size - size % spacing - spacing) == 0 ? spacing : 0;
}

void stub_areas_note_mapping(stub_area_list *areas, uint32_t tid, struct address_range mapping)
{
	const size_t size = mapping.end - mapping.start;
	AUTO_FREE uint8_t *bytes =
		size > MIN_SPACING + MAX_SPACING && size <= MAX_AREA_SIZE ? malloc(size) : NULL;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const struct iovec to = { bytes, size }, from = { (void *)mapping.start, size };
	AUTO_ARRAY generated_list found = { 0 };

	forget(areas, mapping);
	if (!bytes || process_vm_readv((pid_t)tid, &to, 1, &from, 1, 0) != (ssize_t)size)
		return;

	const size_t spacing = find_spacing(bytes, size);

	if (!spacing)
		return;
	mapping.end -= size % spacing;
	generated_find_functions(&(struct code_snapshot){ mapping.start, bytes, spacing }, 1, NULL,
				 &found);
	array_for_each(function, &found)
		if (function->rules.code.start != mapping.start ||
		    !array_push(areas, (struct stub_area){ mapping, spacing, function->rules }))
			rule_table_deinit(&function->rules);
}

bool stub_areas_find_rule(const stub_area_list *areas, uint64_t address, struct rule *rule)
{
	array_for_each(area, areas) {
		if (address < area->range.start || address >= area->range.end)
			continue;
		address = area->range.start + (address - area->range.start) % area->spacing;
		if (address >= area->first_stub.code.end)
			return false;
		*rule = rule_table_find(&area->first_stub, address);
		return true;
	}
	return false;
}
