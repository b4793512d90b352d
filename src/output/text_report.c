#include "output/text_report.h"

#include <inttypes.h>

#include "analysis/remedies.h"
#include "analysis/unnamed.h"
#include "base/text.h"
#include "output/activity_chart.h"
#include "output/span_report.h"
#include "output/text_waits.h"
#include "output/wording.h"

#define MAX_LIBRARY_WIDTH 28
#define FRAMES_AT_EACH_END 20
#define DETAIL_INDENT 20
#define BRIEF_FRAMES_AT_EACH_END 6
#define BRIEF_LIMIT 3

struct page {
	FILE *stream;
	const struct view *view;
	const struct findings *findings;
	size_t limit, frames_at_each_end;
};

/* How many of `count` rows to show, in a table that gets one row for every `divisor` functions. */
static size_t rows_for(const struct page *page, size_t count, size_t divisor)
{
	return page->limit ? MIN(count, (page->limit + divisor - 1) / divisor) : count;
}

static void write_rest(const struct page *page, size_t shown, size_t count)
{
	if (shown < count)
		fprintf(page->stream, "%*s... and %zu more\n", DETAIL_INDENT, "", count - shown);
}

static void write_weight(const struct page *page, uint64_t weight)
{
	char text[WEIGHT_TEXT_SIZE];

	fprintf(page->stream, "%7.2f%% %9s  ", view_percent(page->view, weight),
		weight_format(page->view->unit, weight, text));
}

static void write_string(const struct page *page, uint32_t string)
{
	text_write(page->stream, catalog_string(page->view->catalog, string), "");
}

static void write_events(const struct page *page)
{
	const struct view *view = page->view;
	size_t count = 0;

	array_for_each(event, &view->events)
		count += event->samples > 0;
	if (count < 2 || view->profile->run->mode != MODE_ON_CPU)
		return;
	fputs("\nEvents (choose with --only-event)\n", page->stream);
	array_for_each(event, &view->events) {
		if (!event->samples)
			continue;
		fprintf(page->stream, "%10" PRIu64 " samples  ", event->samples);
		write_string(page,
			     catalog_event_type(view->catalog, event - view->events.items)->name);
		fputs(event->is_shown ? "\n" : " (not shown)\n", page->stream);
	}
}

static void write_functions(const struct page *page)
{
	const struct view *view = page->view;
	const struct ranking *functions = &page->findings->functions;
	const size_t rows = rows_for(page, functions->ranks.count, 1);
	size_t width = strlen("Library");

	for (size_t i = 0; i < rows; i++)
		width = MAX(width,
			    printed_width(view_label(view, functions->ranks.items[i].id)->library));
	width = MIN(width, MAX_LIBRARY_WIDTH);
	fprintf(page->stream, "\n%8s %9s  %8s %9s  %-*s  Function\n", "Self",
		weight_heading(view->unit), "Total", weight_heading(view->unit), (int)width,
		"Library");
	for (size_t i = 0; i < rows; i++) {
		const struct label *label = view_label(view, functions->ranks.items[i].id);

		write_weight(page, label->self);
		write_weight(page, label->total);
		write_padded(page->stream, label->library, width);
		fputs("  ", page->stream);
		text_write(page->stream, label->name, "");
		fputc('\n', page->stream);
	}
	if (rows < functions->ranks.count)
		fprintf(page->stream, "%*s... and %zu more (--limit 0 lists all)\n",
			2 * DETAIL_INDENT, "", functions->ranks.count - rows);
}

static void write_libraries(const struct page *page)
{
	const struct view *view = page->view;
	const struct ranking *libraries = &page->findings->libraries;
	const size_t rows = rows_for(page, libraries->ranks.count, 4);

	/* Folded text names none. */
	if (!rows || (libraries->ranks.count == 1 &&
		      !*view_label(view, libraries->ranks.items[0].id)->library))
		return;
	fprintf(page->stream, "\n%8s %9s  %8s %9s  Library\n", "Self", weight_heading(view->unit),
		"Total", weight_heading(view->unit));
	for (size_t i = 0; i < rows; i++) {
		const struct rank *rank = &libraries->ranks.items[i];

		write_weight(page, rank->self);
		write_weight(page, rank->total);
		text_write(page->stream, name_or_unknown(view_label(view, rank->id)->library), "");
		fputc('\n', page->stream);
	}
	write_rest(page, rows, libraries->ranks.count);
}

/* Steps over a run of frames with one label, and returns its length. */
static size_t take_run(const struct view *view, uint32_t *node)
{
	const uint32_t label = view_node(view, *node)->label;
	size_t length = 0;

	for (; *node && view_node(view, *node)->label == label; length++)
		*node = view_node(view, *node)->parent;
	return length;
}

static bool is_frame(const struct view *view, uint32_t node)
{
	return node && view_node_label(view, node)->kind != LABEL_GROUP;
}

/* Leaf first. The middle of a very deep stack is left out. */
static void write_frames(const struct page *page, uint32_t leaf, int indent)
{
	const struct view *view = page->view;
	size_t runs = 0, skipped = 0;

	for (uint32_t node = leaf; is_frame(view, node); runs++)
		take_run(view, &node);
	for (uint32_t node = leaf, run = 0; is_frame(view, node); run++) {
		const struct label *label = view_node_label(view, node);
		const size_t length = take_run(view, &node);

		if (page->limit && run >= page->frames_at_each_end &&
		    run + page->frames_at_each_end < runs) {
			skipped += length;
			continue;
		}
		if (skipped)
			fprintf(page->stream, "%*s... %zu more\n", indent, "", skipped);
		skipped = 0;
		fprintf(page->stream, "%*s", indent, "");
		write_label(page->stream, label);
		if (length > 1)
			fprintf(page->stream, "  (%zu times)", length);
		fputc('\n', page->stream);
	}
}

void text_write_frames(FILE *stream, const struct view *view, uint32_t leaf, int indent)
{
	write_frames(&(struct page){ stream, view, NULL, DEFAULT_TEXT_LIMIT, FRAMES_AT_EACH_END },
		     leaf, indent);
}

static void write_groups(const struct page *page, uint32_t node)
{
	const struct view *view = page->view;

	while (is_frame(view, node))
		node = view_node(view, node)->parent;
	for (const char *separator = ""; node; node = view_node(view, node)->parent) {
		fputs(separator, page->stream);
		text_write(page->stream, view_node_label(view, node)->name, "");
		separator = " in ";
	}
}

static void write_thread(const struct page *page, uint32_t id)
{
	const struct thread *thread = catalog_thread(page->view->catalog, id);

	write_string(page, thread->comm);
	if (thread->pid || thread->tid)
		fprintf(page->stream, " %u/%u", thread->pid, thread->tid);
}

static void write_wakers(const struct page *page, const struct stack_finding *stack)
{
	for (size_t i = 0; i < rows_for(page, stack->waker_count, 16); i++) {
		const struct waker_finding *waker =
			&page->findings->wakers.items[stack->first_waker + i];
		char weight[WEIGHT_TEXT_SIZE];

		fprintf(page->stream, "%*swoken by ", DETAIL_INDENT, "");
		if (waker->has_namesakes)
			write_string(page,
				     catalog_thread(page->view->catalog, waker->thread)->comm);
		else
			write_thread(page, waker->thread);
		fprintf(page->stream, " (%s)\n",
			weight_format(page->view->unit, waker->weight, weight));
		write_frames(page, waker->node, DETAIL_INDENT + 2);
	}
}

static void write_stacks(const struct page *page)
{
	const bool shows_states = page->view->profile->run->mode != MODE_ON_CPU;
	const size_t count = page->findings->stacks.count;
	const size_t rows = rows_for(page, count, shows_states ? 4 : 10);

	fprintf(page->stream, "\nHeaviest stacks, leaf first (%zu of %zu)\n", rows, count);
	for (size_t i = 0; i < rows; i++) {
		const struct stack_finding *stack = &page->findings->stacks.items[i];

		write_weight(page, stack->weight);
		write_groups(page, stack->node);
		if (shows_states)
			fprintf(page->stream, ", %s", thread_state_name(stack->state));
		if (stack->state != STATE_RUNNING && stack->samples > 1)
			fprintf(page->stream, " %" PRIu64 " times", stack->samples);
		fputs(stack->unchecked ? ", with unchecked LBR frames\n" : "\n", page->stream);
		write_frames(page, stack->node, DETAIL_INDENT + 2);
		write_wakers(page, stack);
	}
}

static void describe_thread(const struct page *page, const struct rank *rank)
{
	const struct view *view = page->view;

	write_thread(page, rank->id);
	if (view->display.groups & GROUP_HOST) {
		fputs(" on ", page->stream);
		write_string(page, catalog_thread(view->catalog, rank->id)->host);
	}
	if (view->profile->run->mode == MODE_WALL && rank->self)
		fprintf(page->stream, ", %.1f%% of it running",
			100.0 * (double)rank->self / (double)rank->total);
}

static void describe_name(const struct page *page, const struct rank *rank)
{
	write_string(page, rank->id);
}

static void describe_precise_location(const struct page *page, const struct rank *rank)
{
	const struct catalog *catalog = page->view->catalog;
	const struct location *location = catalog_location(catalog, rank->id);

	text_write(page->stream, location_name(catalog, rank->id), "");
	fputs("  ", page->stream);
	text_write(page->stream, catalog_module_name(catalog, catalog_library(catalog, rank->id)),
		   "");
	fprintf(page->stream, " 0x%" PRIx64, location->address);
}

static void write_library(const struct page *page, uint32_t module)
{
	const char *name = catalog_module_name(page->view->catalog, module);

	text_write(page->stream, name_or_unknown(name), "");
}

/* One unnamed root is on every stack and hides nothing, so the time in the leaves comes first. */
static void write_unnamed(const struct page *page)
{
	const struct ranking *ranking = &page->findings->unnamed;
	const size_t rows = rows_for(page, ranking->ranks.count, 6);

	if (rows)
		fputs("\nTime in unnamed functions, by library\n", page->stream);
	for (size_t i = 0; i < rows; i++) {
		const struct rank *rank = &ranking->ranks.items[i];

		write_weight(page, rank->self);
		write_library(page, rank->id);
		fprintf(page->stream, " (on %.2f%% of stacks): %s\n",
			view_percent(page->view, rank->total),
			unnamed_remedy(page->view->catalog, rank->id));
	}
	write_rest(page, rows, ranking->ranks.count);
}

static void describe_missing(const struct page *page, const struct rank *rank)
{
	const struct module *module = catalog_module(page->view->catalog, rank->id);
	char build_id[BUILD_ID_TEXT_SIZE];

	write_string(page, module->path);
	if (module->build_id.size)
		fprintf(page->stream, ", build id %s",
			build_id_format(&module->build_id, build_id));
}

static void write_ranking(const struct page *page, const char *title, const struct ranking *ranking,
			  size_t divisor,
			  void (*describe)(const struct page *page, const struct rank *rank))
{
	const size_t rows = rows_for(page, ranking->ranks.count, divisor);

	if (rows)
		fprintf(page->stream, "\n%s\n", title);
	for (size_t i = 0; i < rows; i++) {
		write_weight(page, ranking->ranks.items[i].total);
		describe(page, &ranking->ranks.items[i]);
		fputc('\n', page->stream);
	}
	write_rest(page, rows, ranking->ranks.count);
}

static void write_breaks(const struct page *page)
{
	const size_t count = page->findings->breaks.count, rows = rows_for(page, count, 3);

	if (rows)
		fputs("\nWhy stacks are not complete\n", page->stream);
	for (size_t i = 0; i < rows; i++) {
		const struct break_finding *finding = &page->findings->breaks.items[i];
		const struct reason_text *reason = break_reason_text(finding->reason);

		write_weight(page, finding->weight);
		fprintf(page->stream, "[%s] in ", frame_source_name(finding->mark));
		write_library(page, finding->module);
		fprintf(page->stream, ": %s\n%*sRemedy: %s\n", reason->cause, DETAIL_INDENT, "",
			break_remedy(page->view->catalog, finding->reason));
	}
	write_rest(page, rows, count);
}

static void describe_approximate(const struct page *page, const struct rank *rank)
{
	write_library(page, rank->id);
	fprintf(page->stream, ": %s", approximation_remedy(page->view->catalog, rank->id));
}

static void write_faults(const struct page *page)
{
	write_breaks(page);
	write_ranking(page,
		      "Time whose newest inlined calls and line are those of a nearby instruction",
		      &page->findings->approximate, 1, describe_approximate);
	write_unnamed(page);
	write_ranking(page, "Binaries that are needed, and are missing or have changed",
		      &page->findings->missing, 1, describe_missing);
}

/* The kernel's frames have been summed up as the kind of wait, so they are left out. */
static void write_brief_ending(struct page page)
{
	const struct view *view = page.view;
	const uint32_t leaf = page.findings->waits.places.items[0].heaviest.node;
	uint32_t node = leaf;

	while (view_node_label(view, node)->kind == LABEL_KERNEL)
		node = view_node(view, node)->parent;
	page.limit = BRIEF_LIMIT;
	page.frames_at_each_end = BRIEF_FRAMES_AT_EACH_END;
	fputs("\nThe heaviest stack of the heaviest wait, leaf first\n", page.stream);
	write_frames(&page, is_frame(view, node) ? node : leaf, DETAIL_INDENT);
	write_faults(&page);
	fputs("\n--limit 50 adds stacks, functions, libraries and threads; --limit 0 lists all.\n",
	      page.stream);
}

static void write_tables(const struct page *page)
{
	const struct findings *findings = page->findings;
	const bool is_about_sleeps = page->view->profile->run->mode != MODE_ON_CPU;

	write_events(page);
	/* Every sleep ends in the scheduler, so its stack says more than its leaf does. */
	if (is_about_sleeps)
		write_stacks(page);
	write_functions(page);
	write_libraries(page);
	if (findings->has_skid)
		write_ranking(
			page,
			"Where the precise event struck, a little before each stack was taken",
			&findings->precise_locations, 3, describe_precise_location);
	if (!is_about_sleeps)
		write_stacks(page);
	if (findings->threads.ranks.count > 1)
		write_ranking(page, "Threads", &findings->threads, 3, describe_thread);
	write_ranking(page, "Sleeps ended by", &findings->waker_names, 6, describe_name);
	write_faults(page);
}

void text_report_write(FILE *stream, const struct view *view, const struct findings *findings,
		       size_t limit, bool may_be_brief)
{
	const struct page page = { stream, view, findings, limit, FRAMES_AT_EACH_END };
	const struct waits *waits = &findings->waits;

	write_preamble(stream, view);
	if (!view->stacks.count) {
		fprintf(stream, "\nNo samples: %s.\n", explain_emptiness(view));
		return;
	}
	activity_chart_write(stream, view, &findings->activity);
	if (findings->spans.groups.count)
		span_text_write(stream, view, &findings->spans, limit ?: SIZE_MAX);
	if (waits->total) {
		text_write_wait_kinds(stream, view, waits);
		text_write_wait_places(stream, view, waits, rows_for(&page, SIZE_MAX, 5));
	}
	/* Whoever has recorded the wakers' stacks wants to see them. */
	if (waits->total && may_be_brief && limit && limit <= DEFAULT_TEXT_LIMIT &&
	    !findings->has_waker_stacks)
		write_brief_ending(page);
	else
		write_tables(&page);
}
