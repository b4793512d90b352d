#include "analysis/view.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"

bool view_path_trace(struct view_path *path, const struct view *view, uint32_t node)
{
	for (path->nodes.count = 0; node; node = view_node(view, node)->parent)
		if (!array_push(&path->nodes, node))
			return false;
	return true;
}

uint64_t view_live_bytes(const struct view *view, const struct profile_entry *entry)
{
	struct profile_entry key = *entry;

	key.event_type = view->freed_event;

	const struct profile_entry *freed =
		view->freed_event ? table_find(&view->profile->entries, &key) : NULL;

	/* Within a range of time, more can be freed than allocated. */
	return entry->period - MIN(entry->period, freed ? freed->period : 0);
}

uint64_t view_amount(const struct view *view, uint64_t weight)
{
	if (view->unit != WEIGHT_IN_MICROSECONDS || !weight)
		return weight;
	return MAX(1, weight / NS_PER_US + (weight % NS_PER_US >= NS_PER_US / 2));
}

double view_percent(const struct view *view, uint64_t weight)
{
	return view->total ? 100.0 * (double)weight / (double)view->total : 0;
}

const char *weight_format(enum weight_unit unit, uint64_t weight, char text[WEIGHT_TEXT_SIZE])
{
	static const char *const times[] = { " ns", " us", " ms", " s", NULL };
	static const char *const sizes[] = { " B", " kB", " MB", " GB", " TB", " PB", NULL };
	static const char *const counts[] = { "", "k", "M", "G", "T", "P", NULL };
	const bool is_time = unit == WEIGHT_IN_NANOSECONDS || unit == WEIGHT_IN_MICROSECONDS;
	const bool is_size = unit == WEIGHT_IN_BYTES;
	const char *const *suffix = is_time ? times : is_size ? sizes : counts;
	double scaled = (double)weight;

	if (weight < (is_time || is_size ? 1000 : 10000000)) {
		snprintf(text, WEIGHT_TEXT_SIZE, "%" PRIu64 "%s", weight, *suffix);
		return text;
	}
	for (; scaled >= 1000 && suffix[1]; suffix++)
		scaled /= 1000;
	snprintf(text, WEIGHT_TEXT_SIZE, "%.*f%s", scaled < 100 ? 2 : 1, scaled, *suffix);
	return text;
}

const char *weight_unit_name(enum weight_unit unit)
{
	static const char *const names[] = {
		[WEIGHT_IN_SAMPLES] = "samples",
		[WEIGHT_IN_HITS] = "hits",
		[WEIGHT_IN_EVENTS] = "events",
		[WEIGHT_IN_NANOSECONDS] = "nanoseconds",
		[WEIGHT_IN_MICROSECONDS] = "microseconds",
		[WEIGHT_IN_BYTES] = "bytes",
	};

	return names[unit];
}

const char *thread_state_name(enum thread_state state)
{
	static const char *const names[THREAD_STATE_COUNT] = {
		[STATE_RUNNING] = "running",
		[STATE_BLOCKED] = "blocked",
		[STATE_PREEMPTED] = "preempted",
	};

	return names[state];
}

static bool has_only_probes(const struct catalog *catalog)
{
	for (uint32_t id = 1; id < catalog->event_types.count; id++)
		if (catalog_event_type(catalog, id)->unit != UNIT_HITS)
			return false;
	return catalog->event_types.count > 1;
}

/* A history keeps entries whose samples lie outside the span that it shows. */
static bool has_samples(const struct profile *profile)
{
	table_for_each(const struct profile_entry, entry, &profile->entries)
		if (entry->samples)
			return true;
	return false;
}

const char *explain_emptiness(const struct view *view)
{
	const struct profile *profile = view->profile;

	if (view->stacks.count)
		return NULL;
	if (view->weighs_live_bytes && view->freed_event && !view->is_filtered)
		return "all that was allocated has been freed; try --weight allocated";
	if (!view->is_filtered && (catalog_has_unit(view->catalog, UNIT_LOCK_TIME) ||
				   catalog_has_unit(view->catalog, UNIT_IDLE_TIME)))
		return "no thread slept on a lock; --only-event other-waits has the other waits in a futex";
	if (has_samples(profile) || profile->rejected)
		return "no sample passes the filters; try with fewer";
	if (run_lost_samples(profile->run))
		return "every sample was lost; record at a lower rate";
	if (catalog_has_unit(view->catalog, UNIT_CALL_TIME))
		return "no call returned, or none was slow enough; lower --slower-than, or record for longer";
	if (catalog_has_unit(view->catalog, UNIT_BYTES))
		return "the target allocated too little; lower -c, or record for longer";
	if (has_only_probes(view->catalog))
		return "the target never reached the probe; check its name, or record for longer";
	if (profile->run->mode != MODE_ON_CPU)
		return "the target never left the CPU for long enough, or no process matched; record for longer";
	return "the target was asleep, or ended before the first sample; try --off-cpu, a higher -F or a longer run";
}
