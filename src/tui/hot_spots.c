#include "tui/hot_spots.h"

#include "analysis/unnamed.h"
#include "base/scope.h"

struct finder {
	const struct catalog *catalog;
	struct hot_spots *spots;
	uint32_t *spot_of_location; /* an index plus one, or 0 */
	uint64_t *frame_weights;
};

/* The location's line in the function, or NULL. As in a view, a library's builds are one. */
static const struct source_line *line_in(const struct catalog *catalog, uint32_t location,
					 const struct label *label)
{
	const struct naming *naming = catalog_naming(catalog, location);
	const struct function *wanted = catalog_function(catalog, label->function);

	/* Such a label stands for all the unnamed code in its library. */
	if (naming && !label->function && location_has_no_function(catalog, location) &&
	    !strcmp(catalog_module_name(catalog, catalog_library(catalog, location)),
		    label->library))
		return &catalog->lines.items[naming->first_line];
	for (uint32_t i = 0; naming && i < naming->line_count; i++) {
		const struct source_line *line = &catalog->lines.items[naming->first_line + i];
		const struct function *function = catalog_function(catalog, line->function);

		if (function->name == wanted->name &&
		    strcmp(catalog_module_name(catalog, function->module),
			   catalog_module_name(catalog, wanted->module)) == 0)
			return line;
	}
	return NULL;
}

static bool list_locations(const struct finder *finder, const struct label *label)
{
	for (uint32_t id = 1; id < finder->catalog->locations.count; id++) {
		const struct source_line *line = line_in(finder->catalog, id, label);

		if (!line)
			continue;
		if (!array_push(&finder->spots->list, (struct hot_spot){ id, *line }))
			return false;
		finder->spot_of_location[id] = finder->spots->list.count;
	}
	return true;
}

static struct hot_spot *spot_at(const struct finder *finder, uint32_t location)
{
	const uint32_t position = finder->spot_of_location[location];

	return position ? &finder->spots->list.items[position - 1] : NULL;
}

static void weigh_leaf(const struct finder *finder, const struct profile_entry *entry,
		       uint64_t weight, bool hides_kernel)
{
	const struct catalog *catalog = finder->catalog;
	const struct frame *leaf = catalog_frame(catalog, entry->stack);

	while (hides_kernel && catalog_location_is_kernel(catalog, leaf->location))
		leaf = catalog_frame(catalog, leaf->caller);

	struct hot_spot *spot =
		spot_at(finder, entry->precise_location ? entry->precise_location : leaf->location);

	if (spot) {
		spot->self += weight;
		spot->total += weight;
	}
	finder->frame_weights[leaf->caller] += weight;
}

static bool recurs(const struct catalog *catalog, const struct frame *frame)
{
	for (uint32_t id = frame->caller; id; id = catalog_frame(catalog, id)->caller)
		if (catalog_frame(catalog, id)->location == frame->location)
			return true;
	return false;
}

/* A caller's id is below its callees', so one pass downwards adds everything up. */
static void weigh_calls(const struct finder *finder)
{
	for (uint32_t id = finder->catalog->frames.count - 1; id; id--) {
		const uint64_t weight = finder->frame_weights[id];

		if (!weight)
			continue;

		const struct frame *frame = catalog_frame(finder->catalog, id);
		struct hot_spot *spot = spot_at(finder, frame->location);

		finder->frame_weights[frame->caller] += weight;
		if (spot && !recurs(finder->catalog, frame))
			spot->total += weight;
	}
}

static int compare_spots(const void *left, const void *right, void *context)
{
	const struct finder *finder = context;
	const struct hot_spot *first = left, *second = right;
	const struct location *a = catalog_location(finder->catalog, first->location);
	const struct location *b = catalog_location(finder->catalog, second->location);

	return a->module != b->module ? COMPARE(a->module, b->module)
				      : COMPARE(a->address, b->address);
}

int hot_spots_find(struct hot_spots *spots, const struct view *view, uint32_t label,
		   bool hides_kernel, struct error *err)
{
	const struct catalog *catalog = view->catalog;
	AUTO_FREE uint32_t *positions = calloc(catalog->locations.count, sizeof(*positions));
	AUTO_FREE uint64_t *weights = calloc(catalog->frames.count, sizeof(*weights));
	struct finder finder = { catalog, spots, positions, weights };
	size_t kept = 0;

	spots->list.count = 0;
	if (!positions || !weights || !list_locations(&finder, view_label(view, label)))
		return error_no_memory(err);
	array_for_each(stack, &view->stacks)
		weigh_leaf(&finder, view_entry(view, stack), stack->weight, hides_kernel);
	weigh_calls(&finder);
	array_for_each(spot, &spots->list)
		if (spot->total)
			spots->list.items[kept++] = *spot;
	spots->list.count = kept;
	if (kept)
		qsort_r(spots->list.items, kept, sizeof(struct hot_spot), compare_spots, &finder);
	return 0;
}
