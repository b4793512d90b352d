#include "analysis/activity.h"

#include "base/scope.h"

uint32_t *view_index_stacks(const struct view *view)
{
	uint32_t *places = calloc(view->profile->entries.count + 1, sizeof(*places));

	for (size_t i = 0; places && i < view->stacks.count; i++)
		places[view->stacks.items[i].entry] = i + 1;
	return places;
}

static void count_cell(struct activity *activity, const struct view *view,
		       const struct timeline_cell *cell)
{
	const bool is_running = profile_entry(view->profile, cell->entry)->state == STATE_RUNNING;
	struct slice *slice = &activity->slices.items[cell->first_slice];

	slice->samples += cell->samples;
	for (struct cell_weight rest = view_weigh_cell(view, cell); rest.slice_count; slice++) {
		const uint64_t share = rest.weight / rest.slice_count--;

		rest.weight -= share;
		slice->weight += share;
		slice->running += is_running ? share : 0;
	}
}

bool activity_measure(struct activity *activity, const struct view *view)
{
	const struct timeline *timeline = &view->profile->timeline;
	AUTO_FREE uint32_t *places = view_index_stacks(view);

	activity->start = view->profile->span.from;
	activity->slice_time = timeline->slice_time;
	if (!places || !array_extend(&activity->slices, timeline->slice_count))
		return false;
	array_for_each(cell, &timeline->cells)
		if (places[cell->entry])
			count_cell(activity, view, cell);
	return true;
}
