#include "store/perf_events.h"

#include <limits.h>

#include "base/text.h"

#define KERNEL_PATH "[kernel.kallsyms]"
#define MISC_LOST_TO_FILTER (1U << 15)
#define MAX_DEFERRED_BYTES ((size_t)32 * 1024 * 1024)

struct last_value {
	uint64_t id, tid;
	uint64_t value;
};

void perf_events_init(struct perf_events *events, struct perf_header *header,
		      struct catalog *catalog)
{
	*events = (struct perf_events){ .header = header,
					.catalog = catalog,
					.counters = TABLE_OF(struct last_value, tid) };
	deferred_samples_init(&events->deferred);
}

void perf_events_deinit(struct perf_events *events)
{
	deferred_samples_deinit(&events->deferred);
	table_deinit(&events->counters);
	array_deinit(&events->kernel.parts);
}

static enum event_unit unit_of(const struct perf_event_attr *attr)
{
	const bool is_clock =
		attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK;

	if (attr->type == PERF_TYPE_SOFTWARE && is_clock)
		return UNIT_NANOSECONDS;
	if (attr->type == PERF_TYPE_TRACEPOINT && !attr->freq && attr->sample_period == 1)
		return UNIT_HITS;
	return UNIT_EVENTS;
}

static int emit(const struct perf_events *events, const struct event *event, struct error *err)
{
	return events->sink->take(events->sink->context, event, err);
}

static int emit_sample_of(struct perf_events *events, struct perf_source_event *source,
			  struct event *event, struct error *err)
{
	struct run *run = events->header->run;

	/* Only now, because a pipe names its events after it has announced them. */
	if (!source->layout.event_type)
		source->layout.event_type = catalog_add_event_type(
			events->catalog,
			&(struct event_type){ catalog_add_string(events->catalog, source->name),
					      unit_of(&source->attr) });
	event->sample.event_type = source->layout.event_type;
	if (!run->start_time)
		perf_header_set_start(events->header, event->time);
	run->end_time = MAX(run->end_time, event->time);
	events->sample_count++;
	return emit(events, event, err);
}

/* Where a group's leader samples for all, each member that has counted gets a sample. */
static int emit_sample(struct perf_events *events, struct perf_source_event *source,
		       struct perf_record *record, struct error *err)
{
	if (!record->counter_count)
		return emit_sample_of(events, source, &record->event, err);
	for (uint32_t i = 0; i < record->counter_count; i++) {
		const struct perf_counter counter = perf_record_counter(&source->layout, record, i);
		struct perf_source_event *member =
			perf_header_find_event(events->header, counter.id);
		const struct last_value key = { counter.id,
						source->attr.inherit ? record->event.tid : 0 };
		struct last_value *last = member ? table_add(&events->counters, &key, NULL) : NULL;

		if (member && !last)
			return error_no_memory(err);
		if (!member || counter.value == last->value)
			continue;
		/* A count that falls is that of a new thread with an old id. */
		record->event.sample.period =
			counter.value > last->value ? counter.value - last->value : counter.value;
		last->value = counter.value;
		if (emit_sample_of(events, member, &record->event, err))
			return err->code;
	}
	return 0;
}

/* Samples whose cookie is not that of `chain`, which may be NULL, go without their user frames. */
static int release_waiting(struct perf_events *events, uint32_t tid,
			   const struct perf_record *chain, struct error *err)
{
	struct waiting_thread *thread = table_find(&events->deferred.threads, &tid);
	struct perf_record record;

	if (!thread)
		return 0;
	array_for_each(sample, &thread->samples) {
		struct perf_source_event *source = &events->header->events.items[sample->event];

		perf_record_parse(&source->layout, sample->record, &record);
		if (chain && chain->cookie == record.cookie)
			perf_record_join_chain(&record, chain->event.sample.chain);
		if (emit_sample(events, source, &record, err))
			return err->code;
	}
	deferred_samples_drop(&events->deferred, thread);
	return 0;
}

int perf_events_finish(struct perf_events *events, struct error *err)
{
	while (events->deferred.threads.count) {
		const struct waiting_thread *thread = table_at(&events->deferred.threads, 0);

		if (release_waiting(events, thread->tid, NULL, err))
			return err->code;
	}
	return 0;
}

static int defer(struct perf_events *events, uint32_t tid, uint32_t event,
		 const struct perf_event_header *record, struct error *err)
{
	if (events->deferred.bytes > MAX_DEFERRED_BYTES && perf_events_finish(events, err))
		return err->code;
	return deferred_samples_add(&events->deferred, tid, event, record) ? 0
									   : error_no_memory(err);
}

/* Since 6.1 perf ends with a summary, which has no time, of what the rings' own records told. */
static void count_loss(struct perf_events *events, const struct perf_event_header *header,
		       const struct event *event)
{
	uint64_t *losses = events->header->run->losses;

	if (header->type == PERF_RECORD_THROTTLE)
		losses[LOSS_THROTTLED]++;
	else if (header->type == PERF_RECORD_LOST)
		events->lost_in_rings += event->lost.count;
	else if (!(header->misc & MISC_LOST_TO_FILTER))
		*(event->time ? &events->lost_in_hardware : &events->lost_by_summary) +=
			event->lost.count;
	losses[LOSS_BUFFER_FULL] =
		events->lost_in_hardware + MAX(events->lost_in_rings, events->lost_by_summary);
}

static void add_kernel_part(struct perf_events *events, const struct mapping_event *mapping,
			    const char *owner, const char *symbol)
{
	const struct kernel_part part = { mapping->start, mapping->end,
					  catalog_add_string(events->catalog, owner),
					  catalog_add_string(events->catalog, symbol) };

	events->catalog->out_of_memory |= !array_push(&events->kernel.parts, part);
}

/* perf gives a module's file, such as "/lib/modules/.../kvm-intel.ko.xz", or else "[kvm_intel]". */
static void note_kernel_module(struct perf_events *events, const struct mapping_event *mapping)
{
	const char *name = text_file_name(mapping->path) + (mapping->path[0] == '[');
	char owner[NAME_MAX];

	snprintf(owner, sizeof(owner), "[%.*s]", (int)strcspn(name, ".]"), name);
	for (char *dash = owner; (dash = strchr(dash, '-'));)
		*dash = '_';
	add_kernel_part(events, mapping, owner, "");
}

static void note_kernel_mapping(struct perf_events *events, const struct mapping_event *mapping)
{
	if (!text_starts_with(mapping->path, KERNEL_PATH)) {
		note_kernel_module(events, mapping);
		return;
	}
	events->kernel.build_id = mapping->build_id.size
					  ? mapping->build_id
					  : perf_header_build_id(events->header, KERNEL_PATH);
	if (strcmp(mapping->path, KERNEL_PATH "_text") == 0)
		events->kernel.text_start = mapping->file_offset;
}

static int take_change(struct perf_events *events, const struct perf_event_header *header,
		       struct event *event, struct error *err)
{
	switch (event->kind) {
	case EVENT_LOST:
		count_loss(events, header, event);
		return 0;
	case EVENT_MAPPING:
		event->mapping.profile_date = events->header->file_date;
		if (!event->mapping.build_id.size)
			event->mapping.build_id =
				perf_header_build_id(events->header, event->mapping.path);
		break;
	case EVENT_FORK:
		/* perf makes these up for running processes, which have their own code by now. */
		if (header->misc & PERF_RECORD_MISC_FORK_EXEC)
			return 0;
		break;
	case EVENT_EXEC:
	case EVENT_EXIT:
		if (release_waiting(events, event->tid, NULL, err))
			return err->code;
		break;
	default:
		break;
	}
	return emit(events, event, err);
}

int perf_events_take(struct perf_events *events, uint32_t event,
		     const struct perf_event_header *header, struct error *err)
{
	struct perf_source_event *source = &events->header->events.items[event];
	struct perf_record record;

	switch (perf_record_parse(&source->layout, header, &record)) {
	case PERF_YIELDS_EVENT:
		if (record.event.kind != EVENT_SAMPLE)
			return take_change(events, header, &record.event, err);
		if (record.awaits_chain)
			return defer(events, record.event.tid, event, header, err);
		return emit_sample(events, source, &record, err);
	case PERF_YIELDS_DEFERRED_CHAIN:
		return release_waiting(events, record.event.tid, &record, err);
	case PERF_YIELDS_KERNEL_MAPPING:
		note_kernel_mapping(events, &record.event.mapping);
		return 0;
	case PERF_YIELDS_BPF_FUNCTION:
		add_kernel_part(events, &record.event.mapping, BPF_OWNER,
				record.event.mapping.path);
		return 0;
	case PERF_YIELDS_NOTHING:
		return 0;
	default:
		events->header->run
			->losses[header->type == PERF_RECORD_SAMPLE ? LOSS_UNREADABLE
								    : LOSS_UNKNOWN_RECORD]++;
		return 0;
	}
}
