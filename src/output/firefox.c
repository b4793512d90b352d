#include "output/firefox.h"

#include "base/scope.h"
#include "output/firefox_tables.h"
#include "output/wording.h"

/* The profiler upgrades every older version as it loads it. */
#define PROCESSED_VERSION 48
#define GECKO_VERSION 29

/* A thread under all of its names. */
struct track {
	uint32_t host, pid, tid;
	uint32_t comm_of_idless; /* folded text knows threads only by name */

	uint32_t thread; /* its latest entry in the catalog */
};

struct exporter {
	struct json_stream stream;
	const struct view *view;
	uint64_t start;
	struct table tracks;
	ARRAY(struct firefox_moment) moments;
};

static void exporter_deinit(struct exporter *exporter)
{
	table_deinit(&exporter->tracks);
	array_deinit(&exporter->moments);
}

static int compare_moments(const void *left, const void *right)
{
	const struct firefox_moment *a = left, *b = right;

	return a->track != b->track ? COMPARE(a->track, b->track) : COMPARE(a->time, b->time);
}

static bool add_moment(struct exporter *exporter, const struct profile_moment *moment,
		       uint32_t node)
{
	const struct view *view = exporter->view;
	const uint32_t id = profile_entry(view->profile, moment->entry)->thread;
	const struct thread *thread = catalog_thread(view->catalog, id);
	const struct track key = { thread->host, thread->pid, thread->tid,
				   thread->tid ? 0 : thread->comm };
	struct track *track = table_add(&exporter->tracks, &key, NULL);
	const uint64_t weight = view->unit == WEIGHT_IN_SAMPLES ? moment->samples : moment->period;

	if (!track)
		return false;
	track->thread = id;
	return array_push(&exporter->moments,
			  (struct firefox_moment){ table_index(&exporter->tracks, track), node,
						   moment->time - exporter->start, weight });
}

static bool gather_moments(struct exporter *exporter)
{
	const struct view *view = exporter->view;
	/* By entry; 0 if it is not shown. */
	AUTO_FREE uint32_t *nodes = calloc(view->profile->entries.count + 1, sizeof(*nodes));

	if (!nodes)
		return false;
	array_for_each(stack, &view->stacks)
		nodes[stack->entry] = stack->node;
	array_for_each(moment, &view->profile->moments)
		if (nodes[moment->entry] && !add_moment(exporter, moment, nodes[moment->entry]))
			return false;
	array_sort(&exporter->moments, compare_moments);
	return true;
}

static json_t *describe_thread(const struct exporter *exporter, const struct firefox_moment *first)
{
	const struct catalog *catalog = exporter->view->catalog;
	const struct track *track = table_at(&exporter->tracks, first->track);
	const struct thread *thread = catalog_thread(catalog, track->thread);
	const struct track *first_track = table_at(&exporter->tracks, 0);
	/* Ids must be distinct: those that are unknown, or of another host, are made up. */
	const bool has_ids = thread->tid && track->host == first_track->host;

	return json_pack(
		"{so so so so sb ss si sn sf sn s[] s{si s[] s[] s[] s[] s[] s[]} s{si s[] s[] s[] s[]}}",
		"name", json_printable(catalog_string(catalog, thread->comm)), "processName",
		json_printable(catalog_string(catalog, thread_process_name(thread))), "pid",
		has_ids ? json_sprintf("%u", thread->pid)
			: json_sprintf("%u.%u", thread->pid,
				       thread->tid ? track->host : first->track),
		"tid",
		has_ids ? json_count(thread->tid)
			: json_sprintf("%u.%u", thread->tid, first->track),
		"isMainThread", thread->pid == thread->tid, "processType", "default",
		"processStartupTime", 0, "processShutdownTime", "registerTime",
		milliseconds(first->time), "unregisterTime", "pausedRanges", "markers", "length", 0,
		"data", "name", "startTime", "endTime", "phase", "category", "nativeSymbols",
		"length", 0, "libIndex", "address", "name", "functionSize");
}

static double interval(const struct view *view)
{
	array_for_each(event, &view->events) {
		const struct event_type *type =
			catalog_event_type(view->catalog, event - view->events.items);

		if (event->is_shown && event->period && type->unit == UNIT_NANOSECONDS &&
		    view->profile->run->mode == MODE_ON_CPU)
			return milliseconds(event->period) / (double)event->samples;
	}
	return 1;
}

static json_t *describe_profile(const struct view *view)
{
	char headline[HEADLINE_SIZE];

	view_headline(view, headline);
	return json_pack("{s{si si sf sf si si so ss so s[] sb sb sb sb sb} s[]}", "meta",
			 "version", GECKO_VERSION, "preprocessedProfileVersion", PROCESSED_VERSION,
			 "interval", interval(view), "startTime",
			 milliseconds(view->profile->run->start_epoch_time), "processType", 0,
			 "stackwalk", 1, "product", json_printable(headline), "importedFrom",
			 "lbrstack", "categories", firefox_categories(), "markerSchema",
			 "symbolicated", true, "symbolicationNotSupported", true,
			 "usesOnlyOneStackType", true, "doesNotUseFrameImplementation", true,
			 "sourceCodeIsNotOnSearchfox", true, "libs");
}

int firefox_write(FILE *file, const struct view *view, struct error *err)
{
	const struct profile *profile = view->profile;
	AUTO(exporter_deinit)
	struct exporter exporter = {
		.stream = { file },
		.view = view,
		.start = profile->run->start_time
				 ? MIN(profile->run->start_time, profile->first_time)
				 : profile->first_time,
		.tracks = TABLE_OF(struct track, comm_of_idless),
	};

	if (!gather_moments(&exporter))
		return error_no_memory(err);
	json_stream_open(&exporter.stream, describe_profile(view));
	fputs(",\n\"threads\": [", file);
	for (size_t first = 0, end = 0; first < exporter.moments.count; first = end) {
		const struct firefox_moment *moments = exporter.moments.items;

		while (end < exporter.moments.count && moments[end].track == moments[first].track)
			end++;
		json_stream_item(&exporter.stream, first);
		json_stream_open(&exporter.stream, describe_thread(&exporter, &moments[first]));
		firefox_write_tables(&exporter.stream, view, &moments[first], end - first);
		fputc('}', file);
	}
	fputs("]}\n", file);
	return json_stream_result(&exporter.stream, err);
}
