#include "output/pprof_header.h"

#include <ctype.h>

#include "base/text.h"
#include "output/wording.h"

#define TYPE_NAME_SIZE 128

/*
 * The first event that is shown. With no samples it is the first that was asked for, since pprof
 * refuses to merge, and collectors file apart, the profiles of one server whose types differ.
 */
static const struct event_type *main_event(const struct view *view)
{
	static const struct event_type time = { .unit = UNIT_NANOSECONDS };

	array_for_each(event, &view->events)
		if (event->is_shown)
			return catalog_event_type(view->catalog, event - view->events.items);
	return view->events.count > 1 ? catalog_event_type(view->catalog, 1) : &time;
}

/* Returns `name`, or a constant. */
static const char *period_type_name(const struct view *view, const struct event_type *event,
				    bool is_compact, char name[TYPE_NAME_SIZE])
{
	if (event->unit == UNIT_NANOSECONDS && view->profile->run->mode == MODE_ON_CPU)
		return "cpu";
	if (event->unit == UNIT_NANOSECONDS)
		return view->profile->run->mode == MODE_WALL ? "wall" : "off_cpu";
	if (event->unit == UNIT_BYTES)
		return "alloc_space";
	if (event->unit == UNIT_CALL_TIME)
		return "call_time";
	if (event->unit == UNIT_LOCK_TIME)
		return "delay";
	snprintf(name, TYPE_NAME_SIZE, "%s",
		 event->name ? catalog_string(view->catalog, event->name) : "events");
	/* Collectors join types and units with colons, and Pyroscope refuses a dash as well. */
	for (char *letter = name; *letter; letter++)
		if (*letter == ':' || (is_compact && !isalnum((unsigned char)*letter)))
			*letter = '_';
	return name;
}

static const char *period_unit_name(enum event_unit unit)
{
	if (unit == UNIT_NANOSECONDS || unit_is_duration(unit))
		return "nanoseconds";
	return unit == UNIT_BYTES ? "bytes" : "count";
}

static int64_t mean_period(const struct view *view)
{
	uint64_t samples = 0, period = 0;

	array_for_each(event, &view->events) {
		samples += event->is_shown ? event->samples : 0;
		period += event->is_shown ? event->period : 0;
	}
	return samples ? (int64_t)(period / samples) : 0;
}

void pprof_header_write(struct pprof_stream *stream, const struct view *view, bool is_compact)
{
	const struct event_type *event = main_event(view);
	const bool is_probe = event->unit == UNIT_HITS && !view->mixes_events;
	const bool counts_hits = view->stacks.count ? view->unit == WEIGHT_IN_HITS : is_probe;
	const uint64_t epoch_time = view->profile->run->start_epoch_time;
	Pprof__Profile header = PPROF__PROFILE__INIT;
	Pprof__ValueType count = PPROF__VALUE_TYPE__INIT, period = PPROF__VALUE_TYPE__INIT;
	Pprof__ValueType live = PPROF__VALUE_TYPE__INIT, *types[] = { &count, &period, &live };
	char summary[HEADLINE_SIZE], name[TYPE_NAME_SIZE];

	count.type = pprof_stream_string(stream, counts_hits ? "hits" : "samples");
	count.unit = pprof_stream_string(stream, "count");
	period.type = pprof_stream_string(stream, period_type_name(view, event, is_compact, name));
	period.unit = pprof_stream_string(stream, period_unit_name(event->unit));
	header.sample_types = types;
	header.n_sample_types = is_probe || view->mixes_events || period.type == count.type ? 1 : 2;
	header.period_type = types[header.n_sample_types - 1];
	header.period = header.n_sample_types == 2 ? mean_period(view) : 1;
	header.default_sample_type =
		view->unit == WEIGHT_IN_SAMPLES ? count.type : header.period_type->type;
	if (event->unit == UNIT_BYTES && !is_compact && !view->mixes_events) {
		live.type = pprof_stream_string(stream, "inuse_space");
		live.unit = period.unit;
		header.n_sample_types++;
	}
	header.time_nanos = epoch_time ? (int64_t)(epoch_time + view->skipped_time) : 0;
	header.duration_nanos = (int64_t)view->duration;
	run_summarize(view->profile->run, &view->tally, summary, sizeof(summary));
	header.comments = &(int64_t){ pprof_stream_string(stream, summary) };
	header.n_comments = 1;
	pprof_stream_write(stream, &header);
	stream->value_count = header.n_sample_types;
}
