#include "output/json_report.h"

#include <inttypes.h>

#include "analysis/remedies.h"
#include "base/clock.h"
#include "base/scope.h"
#include "output/branch_report.h"
#include "output/clock_text.h"
#include "output/json_stream.h"
#include "output/span_report.h"
#include "output/wording.h"

#define FORMAT_VERSION 1

/* A frame's text is made once, since millions of frames may show the same few things. */
struct rendered_frame {
	uint32_t label;
	uint8_t source;
	bool is_inline;

	char *text;
};

struct writer {
	struct json_stream stream;
	const struct view *view;
	const struct findings *findings;
	struct table frames;
	struct view_path path;
};

static void writer_deinit(struct writer *writer)
{
	table_for_each(struct rendered_frame, frame, &writer->frames)
		free(frame->text);
	table_deinit(&writer->frames);
	view_path_deinit(&writer->path);
}

static json_t *json_name(const struct view *view, uint32_t string)
{
	return json_text(catalog_string(view->catalog, string));
}

static json_t *describe_trust(const struct view *view)
{
	const struct run *run = view->profile->run;
	const struct tally *tally = &view->tally;
	json_t *losses = json_object(), *sources = json_object();

	for (int kind = 0; kind < LOSS_KIND_COUNT; kind++)
		losses = json_put(losses, loss_kind_name(kind), json_count(run->losses[kind]));
	for_each_source(source, UNWIND_SOURCES | SOURCE_BIT(SOURCE_KERNEL))
		sources = json_put(sources, frame_source_name(source),
				   json_count(tally->with_source[source]));
	return json_pack("{si so so so so so so so so}", "version", FORMAT_VERSION, "samples",
			 json_count(tally->samples), "complete", json_count(tally->complete),
			 "lost", json_count(run_lost_samples(run)), "copied",
			 json_count(tally->copied), "kernel_only", json_count(tally->kernel_only),
			 "unchecked", json_count(tally->unchecked), "losses", losses, "sources",
			 sources);
}

static json_t *describe_start(const struct run *run)
{
	char text[CLOCK_TEXT_SIZE];

	if (!run->start_epoch_time)
		return json_null();
	return json_string(clock_format(run->start_epoch_time, CLOCK_RFC_3339, 6, text));
}

static json_t *describe_run(const struct view *view)
{
	const struct run *run = view->profile->run;
	json_t *methods = json_array();

	for_each_source(source, run->sources & UNWIND_SOURCES)
		methods = json_append(methods, json_string(frame_source_name(source)));
	return json_pack("{so so so so ss so si sf so}", "command", json_text(run->command), "host",
			 json_text(run->host), "kernel", json_text(run->kernel), "cpu",
			 json_text(run->cpu_model), "mode", run_mode_name(run->mode), "unwind",
			 methods, "lbr_depth", (int)run->lbr_depth, "seconds",
			 (double)profile_duration(view->profile) / NS_PER_SECOND, "started",
			 describe_start(run));
}

static json_t *describe_states(const struct view *view)
{
	json_t *states = json_object();

	for (int state = 0; state < THREAD_STATE_COUNT; state++)
		states = json_put(states, thread_state_name(state),
				  json_weight(view, view->by_state[state]));
	return states;
}

static json_t *list_events(const struct view *view)
{
	static const char *const units[] = {
		[UNIT_EVENTS] = "events",
		[UNIT_NANOSECONDS] = "nanoseconds",
		[UNIT_HITS] = "hits",
		[UNIT_CALL_TIME] = "nanoseconds",
		[UNIT_LOCK_TIME] = "nanoseconds",
		[UNIT_IDLE_TIME] = "nanoseconds",
		[UNIT_BYTES] = "bytes",
		[UNIT_FREED_BYTES] = "bytes",
	};
	json_t *list = json_array();

	array_for_each(event, &view->events) {
		const struct event_type *type =
			catalog_event_type(view->catalog, event - view->events.items);

		if (event->samples)
			list = json_append(list,
					   json_pack("{so so so ss sb}", "name",
						     json_name(view, type->name), "samples",
						     json_count(event->samples), "period",
						     json_count(event->period), "unit",
						     units[type->unit], "shown", event->is_shown));
	}
	return list;
}

static json_t *describe_thread(const struct view *view, uint32_t id, uint64_t weight)
{
	const struct thread *thread = catalog_thread(view->catalog, id);

	return json_pack("{so so so so}", "comm", json_name(view, thread->comm), "pid",
			 json_count(thread->pid), "tid", json_count(thread->tid), "weight",
			 json_weight(view, weight));
}

static json_t *describe_ranked_thread(const struct view *view, const struct rank *rank)
{
	const struct thread *thread = catalog_thread(view->catalog, rank->id);
	json_t *object = describe_thread(view, rank->id, rank->total);

	object = json_put(object, "running", json_weight(view, rank->self));
	object = json_put(object, "process", json_name(view, thread->process_comm));
	object = json_put(object, "cgroup", json_name(view, thread->cgroup));
	return json_put(object, "host", json_name(view, thread->host));
}

static json_t *describe_function(const struct view *view, const struct rank *rank)
{
	const struct label *label = view_label(view, rank->id);

	return json_pack("{so so so so}", "name", json_text(label->name), "library",
			 json_text(label->library), "self", json_weight(view, rank->self), "total",
			 json_weight(view, rank->total));
}

static json_t *describe_library(const struct view *view, const struct rank *rank)
{
	return json_pack("{so so so}", "library", json_text(view_label(view, rank->id)->library),
			 "self", json_weight(view, rank->self), "total",
			 json_weight(view, rank->total));
}

static json_t *describe_module(const struct view *view, const struct rank *rank)
{
	const struct module *module = catalog_module(view->catalog, rank->id);
	char build_id[BUILD_ID_TEXT_SIZE];

	return json_pack("{so so ss so so ss}", "library",
			 json_text(catalog_module_name(view->catalog, rank->id)), "path",
			 json_name(view, module->path), "build_id",
			 build_id_format(&module->build_id, build_id), "self",
			 json_weight(view, rank->self), "total", json_weight(view, rank->total),
			 "remedy", unnamed_remedy(view->catalog, rank->id));
}

static json_t *describe_approximate(const struct view *view, const struct rank *rank)
{
	return json_pack("{so so ss}", "library",
			 json_text(catalog_module_name(view->catalog, rank->id)), "weight",
			 json_weight(view, rank->total), "remedy",
			 approximation_remedy(view->catalog, rank->id));
}

static json_t *describe_precise_location(const struct view *view, const struct rank *rank)
{
	const struct location *location = catalog_location(view->catalog, rank->id);

	return json_pack("{so so so so}", "name", json_text(location_name(view->catalog, rank->id)),
			 "library",
			 json_text(catalog_module_name(view->catalog,
						       catalog_library(view->catalog, rank->id))),
			 "address", json_sprintf("0x%" PRIx64, location->address), "weight",
			 json_weight(view, rank->total));
}

json_t *json_truncations(const struct view *view, const struct findings *findings)
{
	json_t *list = json_array();

	array_for_each(finding, &findings->breaks) {
		const struct reason_text *reason = break_reason_text(finding->reason);

		list = json_append(
			list,
			json_pack("{ss ss so so so ss ss}", "mark",
				  frame_source_name(finding->mark), "reason", reason->id, "library",
				  json_text(catalog_module_name(view->catalog, finding->module)),
				  "weight", json_weight(view, finding->weight), "samples",
				  json_count(finding->samples), "cause", reason->cause, "remedy",
				  break_remedy(view->catalog, finding->reason)));
	}
	return list;
}

static void write_ranking(struct writer *writer, const char *key, const struct ranking *ranking,
			  json_t *(*describe)(const struct view *view, const struct rank *rank))
{
	fprintf(writer->stream.file, ",\n\"%s\": [", key);
	for (size_t i = 0; i < ranking->ranks.count; i++) {
		json_stream_item(&writer->stream, i);
		json_stream_value(&writer->stream,
				  describe(writer->view, &ranking->ranks.items[i]));
	}
	fputc(']', writer->stream.file);
}

static void write_timeline(struct writer *writer)
{
	const struct activity *activity = &writer->findings->activity;

	fputs(",\n\"timeline\": [", writer->stream.file);
	for (size_t i = 0; i < activity->slices.count; i++) {
		const struct slice *slice = &activity->slices.items[i];
		const uint64_t start = activity->start + i * activity->slice_time;

		json_stream_item(&writer->stream, i);
		json_stream_value(&writer->stream,
				  json_pack("{sf so so}", "start", (double)start / NS_PER_SECOND,
					    "weight", json_weight(writer->view, slice->weight),
					    "samples", json_count(slice->samples)));
	}
	fputc(']', writer->stream.file);
}

static json_t *describe_wait(const struct view *view, const struct wait_place *place)
{
	json_t *functions = json_array();

	for (size_t i = 0; i < OWN_CALLS && place->calls.labels[i]; i++)
		functions = json_append(functions,
					json_text(view_label(view, place->calls.labels[i])->name));
	return json_pack("{ss so so so so so sb}", "kind", wait_kind_name(place->kind), "functions",
			 functions, "comm", json_name(view, place->comm), "threads",
			 json_count(place->thread_count), "weight",
			 json_weight(view, place->weight), "samples", json_count(place->samples),
			 "idle", place->is_idle);
}

static void write_waits(struct writer *writer)
{
	const struct waits *waits = &writer->findings->waits;

	fputs(",\n\"waits\": [", writer->stream.file);
	for (size_t i = 0; i < waits->places.count; i++) {
		json_stream_item(&writer->stream, i);
		json_stream_value(&writer->stream,
				  describe_wait(writer->view, &waits->places.items[i]));
	}
	fputc(']', writer->stream.file);
}

static char *render_frame(const struct view *view, const struct view_node *node)
{
	const struct label *label = view_label(view, node->label);
	json_t *frame =
		json_pack("{so so ss}", "name", json_text(label->name), "library",
			  json_text(label->library), "source", frame_source_name(node->source));

	if (node->is_inline)
		frame = json_put(frame, "inline", json_true());
	if (label->kind == LABEL_KERNEL)
		frame = json_put(frame, "kernel", json_true());
	if (label->language)
		frame = json_put(frame, "language", json_string(label->language));
	if (label->file) {
		frame = json_put(frame, "file", json_name(view, label->file));
		frame = json_put(frame, "line", json_count(label->line));
	}

	/* Not json_dumps, which drops part of a key in silence if its buffer cannot grow. */
	const size_t size = json_dumpb(frame, NULL, 0, JSON_ENSURE_ASCII);
	char *text = size ? calloc(size + 1, 1) : NULL;

	if (text && json_dumpb(frame, text, size, JSON_ENSURE_ASCII) != size)
		free(take_pointer(text));
	json_decref(frame);
	return text;
}

static const char *frame_text(struct writer *writer, const struct view_node *node)
{
	const struct rendered_frame key = { node->label, node->source, node->is_inline };
	struct rendered_frame *frame = table_add(&writer->frames, &key, NULL);

	if (frame && !frame->text)
		frame->text = render_frame(writer->view, node);
	if (frame && frame->text)
		return frame->text;
	writer->stream.out_of_memory = true;
	return "null";
}

static void write_frames(struct writer *writer, uint32_t leaf)
{
	FILE *file = writer->stream.file;
	const char *separator = "";

	if (!view_path_trace(&writer->path, writer->view, leaf))
		writer->stream.out_of_memory = true;
	fputs(", \"frames\": [", file);
	for (size_t i = writer->path.nodes.count; i--;) {
		const struct view_node *node = view_node(writer->view, writer->path.nodes.items[i]);

		if (view_label(writer->view, node->label)->kind == LABEL_GROUP)
			continue;
		fputs_unlocked(separator, file);
		fputs_unlocked(frame_text(writer, node), file);
		separator = ", ";
	}
	fputc(']', file);
}

static void write_wakers(struct writer *writer, const struct stack_finding *stack)
{
	FILE *file = writer->stream.file;

	fputs(", \"wakers\": [", file);
	for (uint32_t i = 0; i < stack->waker_count; i++) {
		const struct waker_finding *waker =
			&writer->findings->wakers.items[stack->first_waker + i];

		json_stream_item(&writer->stream, i);
		json_stream_open(
			&writer->stream,
			json_put(describe_thread(writer->view, waker->thread, waker->weight),
				 "samples", json_count(waker->samples)));
		write_frames(writer, waker->node);
		fputc('}', file);
	}
	fputc(']', file);
}

/* A stack has only the members that all of its threads share. */
static json_t *add_groups(json_t *object, const struct view *view, const struct thread *thread)
{
	const unsigned groups = view->display.groups;

	if (groups & (GROUP_COMM | GROUP_THREAD))
		object = json_put(object, "comm", json_name(view, thread->comm));
	if (groups & (GROUP_PROCESS | GROUP_THREAD))
		object = json_put(object, "pid", json_count(thread->pid));
	if (groups & GROUP_THREAD)
		object = json_put(object, "tid", json_count(thread->tid));
	if (groups & GROUP_CGROUP)
		object = json_put(object, "cgroup", json_name(view, thread->cgroup));
	if (groups & GROUP_HOST)
		object = json_put(object, "host", json_name(view, thread->host));
	return object;
}

static void write_stack(struct writer *writer, const struct stack_finding *stack)
{
	const struct view *view = writer->view;
	json_t *object = json_pack(
		"{so so so ss sb so}", "weight", json_weight(view, stack->weight), "samples",
		json_count(stack->samples), "event",
		json_name(view, catalog_event_type(view->catalog, stack->event_type)->name),
		"state", thread_state_name(stack->state), "complete", stack->is_complete,
		"unchecked", json_count(stack->unchecked));
	uint32_t leaf;

	json_stream_open(&writer->stream,
			 add_groups(object, view, catalog_thread(view->catalog, stack->thread)));
	if (view_visit(view, &(struct view_stack){ stack->node, stack->entry }, &leaf))
		write_frames(writer, leaf);
	else
		writer->stream.out_of_memory = true;
	if (stack->waker_count)
		write_wakers(writer, stack);
	fputc('}', writer->stream.file);
}

int json_report_write(FILE *file, const struct view *view, const struct findings *findings,
		      const struct branch_findings *branches, struct error *err)
{
	AUTO(writer_deinit)
	struct writer writer = {
		{ file }, view, findings, TABLE_OF(struct rendered_frame, is_inline)
	};
	json_t *head = describe_trust(view);

	head = json_put(head, "run", describe_run(view));
	head = json_put(head, "events", list_events(view));
	head = json_put(head, "unit", json_string(weight_unit_name(view->unit)));
	head = json_put(head, "weight", json_weight(view, view->total));
	head = json_put(head, "complete_weight", json_weight(view, view->complete));
	head = json_put(head, "states", describe_states(view));
	head = json_put(head, "truncations", json_truncations(view, findings));
	json_stream_open(&writer.stream, head);
	write_ranking(&writer, "unnamed", &findings->unnamed, describe_module);
	write_ranking(&writer, "missing", &findings->missing, describe_module);
	write_ranking(&writer, "approximate", &findings->approximate, describe_approximate);
	write_ranking(&writer, "threads", &findings->threads, describe_ranked_thread);
	write_ranking(&writer, "libraries", &findings->libraries, describe_library);
	write_ranking(&writer, "functions", &findings->functions, describe_function);
	write_ranking(&writer, "precise", &findings->precise_locations, describe_precise_location);
	write_timeline(&writer);
	write_waits(&writer);
	if (findings->spans.groups.count)
		span_json_write(&writer.stream, view, &findings->spans);
	if (branches->view)
		branch_json_write(&writer.stream, branches);
	fputs(",\n\"stacks\": [", file);
	for (size_t i = 0; i < findings->stacks.count; i++) {
		json_stream_item(&writer.stream, i);
		write_stack(&writer, &findings->stacks.items[i]);
	}
	fputs("]}\n", file);
	return json_stream_result(&writer.stream, err);
}
