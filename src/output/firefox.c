#include "output/firefox.h"

#include "base/clock.h"
#include "base/scope.h"
#include "output/json_stream.h"
#include "output/wording.h"

/* The profiler upgrades every older version as it loads it. */
#define PROCESSED_VERSION 48
#define GECKO_VERSION 29
#define RESOURCE_UNKNOWN 0
#define NONE (-1)

enum category {
	CATEGORY_OTHER,
	CATEGORY_USER,
	CATEGORY_KERNEL,
	CATEGORY_MISSING,
	CATEGORY_OFF_CPU,
	CATEGORY_COUNT
};

struct moment {
	uint32_t track, node;
	uint64_t time, weight;
};

/* A thread under all of its names. */
struct track {
	uint32_t host, pid, tid;
	uint32_t comm_of_idless; /* folded text knows threads only by name */

	uint32_t thread; /* its latest entry in the catalog */
};

/* The rows of these tables are those of the thread's stackTable and funcTable. */
struct stack_row {
	uint32_t node;

	int32_t prefix, function;
};

struct function_row {
	uint32_t label;

	int32_t resource;
};

struct exporter {
	struct json_stream stream;
	const struct view *view;
	uint64_t start;
	struct table tracks;
	ARRAY(struct moment) moments;
	struct table stacks, functions, libraries; /* of the thread that is being written */
	struct view_path path;
};

static void exporter_deinit(struct exporter *exporter)
{
	table_deinit(&exporter->tracks);
	array_deinit(&exporter->moments);
	table_deinit(&exporter->stacks);
	table_deinit(&exporter->functions);
	table_deinit(&exporter->libraries);
	view_path_deinit(&exporter->path);
}

static int compare_moments(const void *left, const void *right)
{
	const struct moment *a = left, *b = right;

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
			  (struct moment){ table_index(&exporter->tracks, track), node,
					   moment->time, weight });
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
	array_for_each(moment, &view->profile->timeline)
		if (nodes[moment->entry] && !add_moment(exporter, moment, nodes[moment->entry]))
			return false;
	array_sort(&exporter->moments, compare_moments);
	return true;
}

/* Returns the key's row. */
static int32_t add_row(struct exporter *exporter, struct table *table, const void *row)
{
	bool added;
	void *entry = table_add(table, row, &added);

	if (!entry) {
		exporter->stream.out_of_memory = true;
		return NONE;
	}
	if (added)
		memcpy(entry, row, table->entry_size);
	return table_index(table, entry);
}

static int32_t add_function(struct exporter *exporter, uint32_t label)
{
	const char *library = view_label(exporter->view, label)->library;
	const struct function_row row = {
		label, *library ? add_row(exporter, &exporter->libraries, &library) : NONE
	};

	return add_row(exporter, &exporter->functions, &row);
}

static int32_t add_stack(struct exporter *exporter, uint32_t node)
{
	const struct view *view = exporter->view;
	const struct stack_row *known = NULL;

	exporter->path.nodes.count = 0;
	for (; node && view_node_label(view, node)->kind != LABEL_GROUP;
	     node = view_node(view, node)->parent) {
		known = table_find(&exporter->stacks, &node);
		if (known)
			break;
		if (!array_push(&exporter->path.nodes, node))
			exporter->stream.out_of_memory = true;
	}

	int32_t prefix = known ? (int32_t)table_index(&exporter->stacks, known) : NONE;

	for (size_t i = exporter->path.nodes.count; i--;) {
		node = exporter->path.nodes.items[i];
		prefix = add_row(exporter, &exporter->stacks,
				 &(struct stack_row){
					 node, prefix,
					 add_function(exporter, view_node(view, node)->label) });
	}
	return prefix;
}

static enum category category_of(const struct label *label)
{
	static const enum category categories[LABEL_KIND_COUNT] = {
		[LABEL_USER] = CATEGORY_USER,
		[LABEL_KERNEL] = CATEGORY_KERNEL,
		[LABEL_MARK] = CATEGORY_MISSING,
		[LABEL_STATE] = CATEGORY_OFF_CPU,
	};

	return categories[label->kind];
}

/* Writes a table's column, whose cell `row` is what fprintf makes of the remaining arguments. */
#define write_column(file, name, length, ...)                 \
	do {                                                  \
		fprintf(file, ", \"%s\": [", name);           \
		for (size_t row = 0; row < (length); row++) { \
			fputs_unlocked(row ? "," : "", file); \
			fprintf(file, __VA_ARGS__);           \
		}                                             \
		fputc(']', file);                             \
	} while (0)

static void write_constant(FILE *file, const char *name, size_t length, const char *value)
{
	write_column(file, name, length, "%s", value);
}

static void open_table(FILE *file, const char *name, size_t length)
{
	fprintf(file, ",\n\"%s\": {\"length\": %zu", name, length);
}

static const char *index_or_null(int32_t index, char text[sizeof("2147483647")])
{
	if (index < 0)
		return "null";
	snprintf(text, sizeof("2147483647"), "%d", index);
	return text;
}

static double milliseconds(uint64_t nanoseconds)
{
	return (double)nanoseconds / NS_PER_MS;
}

static void write_samples(struct exporter *exporter, const struct moment *moments, size_t count)
{
	FILE *file = exporter->stream.file;
	const enum weight_unit unit = exporter->view->unit;
	const bool is_time = unit == WEIGHT_IN_MICROSECONDS || unit == WEIGHT_IN_NANOSECONDS;
	char text[sizeof("2147483647")];

	open_table(file, "samples", count);
	fprintf(file, ", \"weightType\": \"%s\"", is_time ? "tracing-ms" : "samples");
	write_column(file, "stack", count, "%s",
		     index_or_null(add_stack(exporter, moments[row].node), text));
	write_column(file, "time", count, "%.6f",
		     milliseconds(moments[row].time - exporter->start));
	write_column(file, "weight", count, "%.15g",
		     is_time ? milliseconds(moments[row].weight) : (double)moments[row].weight);
	fputc('}', file);
}

static void write_stacks(struct exporter *exporter)
{
	FILE *file = exporter->stream.file;
	const struct stack_row *stacks = (const void *)exporter->stacks.entries;
	const size_t count = exporter->stacks.count;
	char text[sizeof("2147483647")];

	open_table(file, "stackTable", count);
	write_column(file, "prefix", count, "%s", index_or_null(stacks[row].prefix, text));
	write_column(file, "frame", count, "%d", stacks[row].function);
	write_column(file, "category", count, "%d",
		     category_of(view_node_label(exporter->view, stacks[row].node)));
	write_constant(file, "subcategory", count, "0");
	fputc('}', file);
}

/* Each function has one frame, and its name is the string of the same index. */
static void write_functions(struct exporter *exporter)
{
	FILE *file = exporter->stream.file;
	const struct function_row *functions = (const void *)exporter->functions.entries;
	const size_t count = exporter->functions.count;

	open_table(file, "frameTable", count);
	write_column(file, "func", count, "%zu", row);
	write_column(file, "category", count, "%d",
		     category_of(view_label(exporter->view, functions[row].label)));
	write_constant(file, "subcategory", count, "0");
	write_constant(file, "address", count, "-1");
	write_constant(file, "inlineDepth", count, "0");
	write_constant(file, "innerWindowID", count, "0");
	write_constant(file, "nativeSymbol", count, "null");
	write_constant(file, "implementation", count, "null");
	write_constant(file, "line", count, "null");
	write_constant(file, "column", count, "null");
	fputc('}', file);
	open_table(file, "funcTable", count);
	write_column(file, "name", count, "%zu", row);
	write_column(file, "resource", count, "%d", functions[row].resource);
	write_constant(file, "isJS", count, "false");
	write_constant(file, "relevantForJS", count, "false");
	write_constant(file, "fileName", count, "null");
	write_constant(file, "lineNumber", count, "null");
	write_constant(file, "columnNumber", count, "null");
	fputc('}', file);
}

/* The libraries' names follow the functions' among the strings. */
static void write_libraries_and_strings(struct exporter *exporter)
{
	FILE *file = exporter->stream.file;
	const size_t count = exporter->libraries.count;
	json_t *strings = json_array();

	open_table(file, "resourceTable", count);
	write_column(file, "name", count, "%zu", exporter->functions.count + row);
	write_column(file, "type", count, "%d", RESOURCE_UNKNOWN);
	write_constant(file, "lib", count, "null");
	write_constant(file, "host", count, "null");
	fputs("},\n\"stringArray\": ", file);
	table_for_each(struct function_row, function, &exporter->functions)
		strings = json_append(
			strings, json_printable(view_label(exporter->view, function->label)->name));
	table_for_each(const char *, library, &exporter->libraries)
		strings = json_append(strings, json_printable(*library));
	json_stream_value(&exporter->stream, strings);
}

static json_t *describe_thread(const struct exporter *exporter, const struct moment *first)
{
	const struct catalog *catalog = exporter->view->catalog;
	const struct track *track = table_at(&exporter->tracks, first->track);
	const struct thread *thread = catalog_thread(catalog, track->thread);
	const struct track *first_track = table_at(&exporter->tracks, 0);
	/*
	 * Ids must be distinct, so those that another host may share, or that are unknown, are made
	 * up.
	 */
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
		milliseconds(first->time - exporter->start), "unregisterTime", "pausedRanges",
		"markers", "length", 0, "data", "name", "startTime", "endTime", "phase", "category",
		"nativeSymbols", "length", 0, "libIndex", "address", "name", "functionSize");
}

static void write_thread(struct exporter *exporter, const struct moment *moments, size_t count)
{
	table_deinit(&exporter->stacks);
	table_deinit(&exporter->functions);
	table_deinit(&exporter->libraries);
	json_stream_open(&exporter->stream, describe_thread(exporter, moments));
	write_samples(exporter, moments, count);
	write_stacks(exporter);
	write_functions(exporter);
	write_libraries_and_strings(exporter);
	fputc('}', exporter->stream.file);
}

static json_t *list_categories(void)
{
	static const char *const categories[CATEGORY_COUNT][2] = {
		[CATEGORY_OTHER] = { "Other", "grey" },
		[CATEGORY_USER] = { "User", "yellow" },
		[CATEGORY_KERNEL] = { "Kernel", "orange" },
		[CATEGORY_MISSING] = { "Missing frames", "red" },
		[CATEGORY_OFF_CPU] = { "Off CPU", "blue" },
	};
	json_t *list = json_array();

	for (int i = 0; i < CATEGORY_COUNT; i++)
		list = json_append(list,
				   json_pack("{ss ss s[s]}", "name", categories[i][0], "color",
					     categories[i][1], "subcategories", "Other"));
	return list;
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
			 "lbrstack", "categories", list_categories(), "markerSchema",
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
		.stacks = TABLE_OF(struct stack_row, node),
		.functions = TABLE_OF(struct function_row, label),
		.libraries = { sizeof(const char *), sizeof(const char *) },
	};

	if (!gather_moments(&exporter))
		return error_no_memory(err);
	json_stream_open(&exporter.stream, describe_profile(view));
	fputs(",\n\"threads\": [", file);
	for (size_t first = 0, end = 0; first < exporter.moments.count; first = end) {
		const struct moment *moments = exporter.moments.items;

		while (end < exporter.moments.count && moments[end].track == moments[first].track)
			end++;
		json_stream_item(&exporter.stream, first);
		write_thread(&exporter, &moments[first], end - first);
	}
	fputs("]}\n", file);
	return json_stream_result(&exporter.stream, err);
}
