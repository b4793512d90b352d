#include "analysis/branch_choice.h"

#include "base/scope.h"

enum verdict {
	SOME_PASS = 1 << 0,
	SOME_FAIL = 1 << 1,
};

/* By thread. A pool's verdict is that of its threads together. NULL means no memory. */
static uint8_t *judge_threads(const struct catalog *catalog, const struct filter *filter)
{
	uint8_t *verdicts = calloc(catalog->threads.count, sizeof(*verdicts));

	for (uint32_t id = 0; verdicts && id < catalog->threads.count; id++) {
		const struct thread key = thread_pool_of(*catalog_thread(catalog, id));
		const struct thread *pool = table_find(&catalog->threads, &key);

		if (pool == catalog_thread(catalog, id))
			continue;
		verdicts[id] = filter_passes_thread(filter, catalog, id) ? SOME_PASS : SOME_FAIL;
		if (pool)
			verdicts[table_index(&catalog->threads, pool)] |= verdicts[id];
	}
	for (uint32_t id = 0; verdicts && id < catalog->threads.count; id++)
		if (!verdicts[id] && filter_passes_thread(filter, catalog, id))
			verdicts[id] = SOME_PASS;
	return verdicts;
}

static bool passes_event(const struct view *view, const struct filter *filter, uint32_t event_type)
{
	return !filter->event ||
	       (event_type < view->events.count && view->events.items[event_type].is_shown);
}

int branches_choose(branch_list *chosen, const struct view *view, const struct filter *filter,
		    struct error *err)
{
	const struct catalog *catalog = view->catalog;
	AUTO_FREE uint8_t *verdicts = judge_threads(catalog, filter);

	if (!verdicts || !array_reserve(chosen, catalog->branches.count))
		return error_no_memory(err);
	if (view->profile->rejected)
		return error_usage(
			err,
			"branches are counted over all times and CPUs, so they cannot be filtered by either; record with --rotate or -C instead");
	if (filter->states && !(filter->states & 1U << STATE_RUNNING))
		return 0;
	table_for_each(const struct branch_count, branch, &catalog->branches) {
		if (verdicts[branch->thread] == (SOME_PASS | SOME_FAIL))
			return error_usage(
				err,
				"the branches of all threads called \"%s\" are counted together, and the filter passes only some of them; filter by name, or record with -p",
				catalog_string(catalog,
					       catalog_thread(catalog, branch->thread)->comm));
		if (verdicts[branch->thread] == SOME_PASS &&
		    passes_event(view, filter, branch->event_type))
			chosen->items[chosen->count++] = *branch;
	}
	return 0;
}

bool filter_passes_code(const struct filter *filter, const struct catalog *catalog, uint32_t first,
			uint32_t second)
{
	const bool wants_kernel = filter->frames == FRAMES_KERNEL;

	if (filter->frames != FRAMES_ALL &&
	    (catalog_location_is_kernel(catalog, first) != wants_kernel ||
	     catalog_location_is_kernel(catalog, second) != wants_kernel))
		return false;
	return !filter->function || filter_wants_location(filter, catalog, first) ||
	       filter_wants_location(filter, catalog, second);
}
