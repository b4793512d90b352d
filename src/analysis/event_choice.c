#include "analysis/event_choice.h"

#include <string.h>

#include "base/text.h"

/* A hybrid CPU has each event for each kind of core: "cpu_core/cycles/", "cpu_atom/cycles/". */
static const char *without_core_kind(const char *name)
{
	const char *slash = strchr(name, '/');

	return slash && text_starts_with(name, "cpu_") ? slash : name;
}

/* The length without ":ppp", which only asks for less skid. */
static size_t length_without_precision(const char *name)
{
	const char *modifiers = strrchr(name, ':');

	if (!modifiers || modifiers[1 + strspn(modifiers + 1, "ukhpPGH")])
		return strlen(name);

	const size_t kept = strcspn(modifiers, "pP");

	if (modifiers[kept + strspn(modifiers + kept, "pP")])
		return strlen(name);
	return modifiers - name + (kept > 1 ? kept : 0);
}

static bool can_add_up(const struct view *view, uint32_t first, uint32_t second)
{
	const enum event_unit unit = catalog_event_type(view->catalog, first)->unit;

	if (unit != catalog_event_type(view->catalog, second)->unit)
		return false;
	if (unit == UNIT_HITS || unit == UNIT_CALL_TIME ||
	    (unit == UNIT_NANOSECONDS && view->profile->run->mode != MODE_ON_CPU))
		return true;

	const char *a = without_core_kind(catalog_event_name(view->catalog, first)),
		   *b = without_core_kind(catalog_event_name(view->catalog, second));
	const size_t length = length_without_precision(a);

	return length == length_without_precision(b) && memcmp(a, b, length) == 0;
}

bool event_is_chosen(const char *pattern, const char *name)
{
	const char *bare = without_core_kind(name);

	bare += *bare == '/';
	return pattern_matches(pattern, name) ||
	       (text_starts_with(bare, pattern) && strchr(":/", bare[strlen(pattern)]));
}

static enum weight_unit choose_unit(const struct view *view, enum event_unit unit,
				    bool period_varies, enum weighing weighing)
{
	if (weighing == WEIGH_SAMPLES || view->mixes_events)
		return WEIGHT_IN_SAMPLES;
	if (unit == UNIT_HITS)
		return WEIGHT_IN_HITS;
	if (unit == UNIT_BYTES)
		return WEIGHT_IN_BYTES;
	if (unit_is_duration(unit) ||
	    (unit == UNIT_NANOSECONDS && view->profile->run->mode != MODE_ON_CPU))
		return WEIGHT_IN_MICROSECONDS;
	if (weighing == WEIGH_PLAIN || (weighing == WEIGH_AUTO && !period_varies))
		return WEIGHT_IN_SAMPLES;
	return unit == UNIT_NANOSECONDS ? WEIGHT_IN_NANOSECONDS : WEIGHT_IN_EVENTS;
}

static bool is_wanted(const struct view *view, const char *pattern, uint32_t event)
{
	return view->events.items[event].samples &&
	       (!pattern || event_is_chosen(pattern, catalog_event_name(view->catalog, event)));
}

/* The event of exactly that name, or else the first that is wanted. UINT32_MAX if none is. */
static uint32_t find_leader(const struct view *view, const char *pattern)
{
	uint32_t leader = UINT32_MAX;

	for (uint32_t id = 0; id < view->events.count; id++) {
		/* Idle waits would pass for locks, if no lock was waited for. */
		if (!is_wanted(view, pattern, id) ||
		    (!pattern && catalog_event_type(view->catalog, id)->unit == UNIT_IDLE_TIME))
			continue;
		if (!pattern || strcmp(pattern, catalog_event_name(view->catalog, id)) == 0)
			return id;
		leader = MIN(leader, id);
	}
	return leader;
}

void choose_events(struct view *view, const char *pattern, enum weighing weighing)
{
	const bool wants_all = pattern && strcmp(pattern, "all") == 0;
	const char *wanted = wants_all ? NULL : pattern;
	const uint32_t leader = find_leader(view, wanted);
	bool period_varies = false;

	view->mixes_events = false;
	if (leader == UINT32_MAX) {
		view->unit = choose_unit(view, UNIT_NANOSECONDS, false, weighing);
		return;
	}
	for (uint32_t id = 0; id < view->events.count; id++) {
		struct view_event *event = &view->events.items[id];

		if (!is_wanted(view, wanted, id) || !(wants_all || can_add_up(view, leader, id)))
			continue;
		event->is_shown = true;
		view->mixes_events |= !can_add_up(view, leader, id);
		period_varies |= event->period_varies ||
				 event->first_period != view->events.items[leader].first_period;
	}

	const enum event_unit unit = catalog_event_type(view->catalog, leader)->unit;

	/* Folded text does not say what it counts. */
	if (unit == UNIT_HITS && strcmp(catalog_event_name(view->catalog, leader), "samples") == 0)
		weighing = WEIGH_SAMPLES;
	view->unit = choose_unit(view, unit, period_varies, weighing);
}
