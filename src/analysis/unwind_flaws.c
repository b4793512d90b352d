#include "analysis/unwind_flaws.h"

#include "analysis/rankings.h"
#include "runtime/runtimes.h"
#include "unwind/function_bounds.h"
#include "unwind/x86/audit.h"

struct read_module {
	uint32_t id;
	struct image *image;
	struct function_bounds bounds;
	struct rule_table rules;
};

bool flaw_search_init(struct flaw_search *search, struct comparison *comparison,
		      struct image_store *images)
{
	const size_t count = comparison->view->catalog->functions.count;

	*search = (struct flaw_search){ comparison, images, TABLE_OF(struct read_module, id) };
	return array_extend(&search->last_stacks, count) &&
	       array_extend(&comparison->flaws, count) && ranking_start(&comparison->flawed, count);
}

void flaw_search_deinit(struct flaw_search *search)
{
	table_for_each(struct read_module, module, &search->modules) {
		function_bounds_deinit(&module->bounds);
		rule_table_deinit(&module->rules);
	}
	table_deinit(&search->modules);
	array_deinit(&search->last_stacks);
}

/* NULL means no memory. */
static struct read_module *read_module(struct flaw_search *search, uint32_t id)
{
	bool is_new;
	struct read_module *module = table_add(&search->modules, &id, &is_new);

	if (!module || !is_new || !search->images)
		return module;
	module->image = image_store_find(search->images, search->comparison->view->catalog, id);
	if (module->image && !(function_bounds_init(&module->bounds, module->image) &&
			       rule_table_build(&module->rules, module->image, &runtime_advisor)))
		return NULL;
	return module;
}

static enum unwind_flaw diagnose(struct read_module *module, uint64_t address)
{
	if (!module->image)
		return FLAW_UNKNOWN;

	const struct address_range *function = function_bounds_find(&module->bounds, address);

	if (range_holds(module->rules.advised, address))
		return FLAW_NONE;
	if (!function)
		return FLAW_MISSING;
	return audit_function(&module->rules, module->image, *function) ? FLAW_FALSE : FLAW_NONE;
}

/* Whether unwind data did not give this caller, or this mark stands in its place. */
static bool came_without_data(const struct frame *caller)
{
	if (frame_source_is_mark(caller->source))
		return caller->reason != REASON_DEPTH_LIMIT &&
		       caller->reason != REASON_COPY_ENDED &&
		       caller->reason != REASON_STACK_UNREADABLE;
	return caller->source == SOURCE_CODE || caller->source == SOURCE_LBR ||
	       caller->source == SOURCE_FP;
}

bool flaw_search_add(struct flaw_search *search, size_t stack, const struct user_frames *merged)
{
	struct comparison *comparison = search->comparison;
	const struct catalog *catalog = comparison->view->catalog;

	for (size_t i = 0; i + 1 < merged->list.count; i++) {
		const struct frame *frame = merged->list.items[i];
		const struct location *location = catalog_location(catalog, frame->location);
		const uint32_t function = catalog_real_function(catalog, frame->location);

		if (!function || search->last_stacks.items[function] == stack + 1 ||
		    catalog_module(catalog, location->module)->kind != MODULE_ELF ||
		    frame_is_recovered(catalog, frame) ||
		    !came_without_data(merged->list.items[i + 1]))
			continue;
		if (!search->last_stacks.items[function]) {
			struct read_module *module = read_module(search, location->module);

			if (!module)
				return false;
			comparison->flaws.items[function] = diagnose(module, location->address);
		}
		search->last_stacks.items[function] = stack + 1;
		if (comparison->flaws.items[function] != FLAW_NONE)
			comparison->flawed.ranks.items[function].total +=
				comparison->view->stacks.items[stack].weight;
	}
	return true;
}
