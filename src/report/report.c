#include "report/report.h"

#include <math.h>

#include "analysis/call_trees.h"
#include "analysis/findings.h"
#include "analysis/period_skew.h"
#include "base/clock.h"
#include "base/log.h"
#include "output/clock_text.h"
#include "output/firefox.h"
#include "output/flame_html.h"
#include "output/folded.h"
#include "output/json_report.h"
#include "output/pprof.h"
#include "output/text_report.h"
#include "output/text_tree.h"
#include "report/branches.h"
#include "report/picture.h"

#define MAX_HARMLESS_SKEW 5 /* percentage points */
#define MAX_LISTED_SLICES 1000
#define MAX_HEAT_MAP_SLICES 36000 /* 10 ms for six minutes, and 20 ms for twelve */

struct timeline_options report_timeline(const struct report_options *options)
{
	if (options->format == FORMAT_HTML)
		return (struct timeline_options){ MAX_HEAT_MAP_SLICES, .tells_stacks_apart = true };
	if (options->format == FORMAT_TEXT || options->format == FORMAT_JSON)
		return (struct timeline_options){ MAX_LISTED_SLICES,
						  filter_reads_stacks(&options->view.filter) };
	return (struct timeline_options){ 0 };
}

/* A tree of every stack takes several times the memory of the stacks themselves. */
static bool needs_tree(const struct report_options *options, const struct catalog *catalog,
		       enum run_mode mode)
{
	const bool has_waits_or_spans =
		mode != MODE_ON_CPU || catalog_has_unit(catalog, UNIT_CALL_TIME);

	switch (options->format) {
	case FORMAT_TEXT:
		return has_waits_or_spans || !options->limit;
	case FORMAT_JSON:
		return has_waits_or_spans;
	case FORMAT_PPROF:
		return options->compact.samples;
	case FORMAT_HTML:
	case FORMAT_FIREFOX:
		return true;
	default:
		return false;
	}
}

static struct view_options suit_view(const struct report_options *options,
				     const struct catalog *catalog, enum run_mode mode)
{
	struct view_options view = options->view;
	const enum report_format format = options->format;
	const bool is_for_programs = format == FORMAT_FOLDED || format == FORMAT_JSON ||
				     format == FORMAT_PPROF || format == FORMAT_FIREFOX;

	if (!view.display.groups)
		view.display.groups = GROUP_COMM;
	view.display.keep_sources = format == FORMAT_JSON || format == FORMAT_HTML;
	view.has_no_tree = !needs_tree(options, catalog, mode);
	view.display.merge_libraries = format == FORMAT_FOLDED;
	/* Formats for programs keep each address, and each frame. */
	view.display.merge_unnamed = !is_for_programs;
	if (!view.display.frame_set && !is_for_programs)
		view.display.frame_set = FRAME_SET_MIXED;
	/* The page has them all, and a switch. */
	if (format == FORMAT_HTML) {
		view.display.frame_set = FRAME_SET_ALL;
		view.display.explains_waits = true;
	}
	/* Text and json tell each stack's state in words. */
	view.display.states = (view.display.states || mode == MODE_WALL) && format != FORMAT_TEXT &&
			      format != FORMAT_JSON;
	/* pprof holds both weights of allocations. */
	if (format == FORMAT_PPROF && view.weighing == WEIGH_LIVE)
		view.weighing = WEIGH_PERIOD;
	if (format == FORMAT_FOLDED && view.weighing == WEIGH_AUTO)
		view.weighing = WEIGH_PLAIN;
	return view;
}

/* Returns how many there are. */
static size_t list_events(const struct view *view, bool shown, char *list, size_t size)
{
	size_t count = 0, used = 0;

	list[0] = '\0';
	array_for_each(event, &view->events) {
		const char *name = catalog_event_name(view->catalog, event - view->events.items);

		if (event->samples && event->is_shown == shown && used < size)
			used += snprintf(list + used, size - used, "%s%s", count++ ? ", " : "",
					 name);
	}
	return count;
}

static bool knows_function(const struct catalog *catalog, const struct filter *filter)
{
	for (uint32_t location = 1; location < catalog->locations.count; location++)
		if (filter_wants_location(filter, catalog, location))
			return true;
	return false;
}

static void tell_when_it_ran(const struct profile *profile)
{
	const uint64_t start = profile->run->start_epoch_time, duration = profile_duration(profile);
	char from[CLOCK_TEXT_SIZE], until[CLOCK_TEXT_SIZE], dates[3 * CLOCK_TEXT_SIZE] = "";

	if (start)
		snprintf(dates, sizeof(dates), ", from %s to %s",
			 clock_format(start, CLOCK_DATE_AND_TIME, 1, from),
			 clock_format(start + duration, CLOCK_TIME, 1, until));
	log_notice("the time range lies outside the run; the run took %.*g s%s",
		   duration < 999 * NS_PER_SECOND ? 3 : 7, (double)duration / NS_PER_SECOND, dates);
}

int report_check_time(const struct profile *profile, struct error *err)
{
	const struct time_span span = profile->span;

	if (!profile->filter || time_range_is_whole(&profile->filter->time) ||
	    (!profile->entries.count && !profile->rejected))
		return 0;
	if (!profile->origin)
		log_notice(
			"--time cannot choose among these samples, because folded text has no times");
	else if (time_range_needs_date(&profile->filter->time) && !profile->run->start_epoch_time)
		return error_set(
			err, -ENODATA,
			"the file does not say when it was made, so --time takes only seconds, such as 1.5-3; `perf record -k mono` keeps the date");
	else if (span.until <= span.from ||
		 (profile_duration(profile) && span.from >= profile_duration(profile) &&
		  !profile->entries.count))
		tell_when_it_ran(profile);
	else
		return 0;
	return 1;
}

/* The mistakes that leave a view empty, whatever the other filters are. */
static void advise_on_filter(const struct view *view, const struct filter *filter)
{
	const struct profile *profile = view->profile;

	if (profile->rejected && !profile->entries.count)
		log_notice("no sample is from that time and those CPUs%s",
			   profile->origin ? "" : "; folded text has neither");
	else if (filter->function && !strpbrk(filter->function, "*[") &&
		 !knows_function(view->catalog, filter))
		log_notice("no function has the whole name \"%s\"; '*%s*' matches a part",
			   filter->function, filter->function);
	else if (filter->states && !(filter->states & 1U << STATE_RUNNING) &&
		 profile->run->mode == MODE_ON_CPU)
		log_notice("only --off-cpu and --wall record time that is not spent running");
}

int report_check_view(const struct view *view, const struct filter *filter, struct error *err)
{
	char shown[256], hidden[256];
	const size_t shown_count = list_events(view, true, shown, sizeof(shown));
	const size_t hidden_count = list_events(view, false, hidden, sizeof(hidden));

	if (hidden_count && !shown_count && filter->event)
		return error_set(err, -ENOENT, "no sample is of the event \"%s\"; choose from: %s",
				 filter->event, hidden);
	if (hidden_count && shown_count && !filter->event)
		log_notice("showing %s, and not %s; choose with --only-event", shown, hidden);

	const int told_of_time = report_check_time(view->profile, err);

	if (told_of_time < 0)
		return told_of_time;
	if (view->stacks.count || (told_of_time && !view->profile->entries.count))
		return 0;
	log_notice("no samples: %s", explain_emptiness(view));
	if (view->is_filtered)
		advise_on_filter(view, filter);
	return 0;
}

bool report_orders_by_total(const struct report_options *options, const struct run *run)
{
	return options->order == ORDER_AUTO ? run->mode != MODE_ON_CPU
					    : options->order == ORDER_BY_TOTAL;
}

static int write_findings(FILE *stream, struct view *view, const struct report_options *options,
			  struct error *err)
{
	AUTO(findings_deinit) struct findings findings = { 0 };
	AUTO(branch_findings_deinit) struct branch_findings branches = { 0 };
	const bool by_total = report_orders_by_total(options, view->profile->run);

	if (findings_gather(
		    &findings, view,
		    (struct findings_options){
			    by_total ? RANK_BY_TOTAL : RANK_BY_SELF,
			    .sums_wakers_by_name = options->format == FORMAT_TEXT,
			    .shown_stacks = options->format == FORMAT_TEXT ? options->limit : 0 },
		    err))
		return err->code;
	if (options->format == FORMAT_JSON)
		return branches_gather_if_any(&branches, view, &options->view.filter, err)
			       ?: json_report_write(stream, view, &findings, &branches, err);
	if (options->format == FORMAT_HTML)
		return flame_html_write(
			stream,
			&(struct flame){ view, NULL, options->from_leaf,
					 options->view.display.frame_set ?: FRAME_SET_MIXED },
			&findings, err);
	text_report_write(stream, view, &findings, options->limit, options->order == ORDER_AUTO);
	return 0;
}

/* Folded text counts samples, as perf's scripts do, even where each stands for another amount. */
static int warn_of_skew(const struct view *view, struct error *err)
{
	struct period_skew skew;

	if (period_skew_find(&skew, view, err))
		return err->code;
	if (fabs(skew.sample_percent - skew.period_percent) > MAX_HARMLESS_SKEW)
		log_notice(
			"the period varies, so these counts mislead: %s has %.1f%% of the samples and %.1f%% of the events; use --weight period",
			skew.name, skew.sample_percent, skew.period_percent);
	return 0;
}

static int write_tree(FILE *stream, const struct view *view, const struct report_options *options,
		      struct error *err)
{
	AUTO(call_tree_deinit) struct call_tree tree = { 0 };
	const struct call_tree_options shape = {
		.from_leaf = options->from_leaf,
		.min_weight = (uint64_t)ceil((double)view->total * options->min_percent / 100),
	};

	if (call_tree_build(&tree, view, &shape, err))
		return err->code;
	return text_tree_write(stream, view, &tree, err);
}

int report_write(FILE *stream, const struct catalog *catalog, const struct profile *profile,
		 const struct report_options *options, struct error *err)
{
	AUTO(view_release) struct view *view = view_new();
	const struct view_options suited = suit_view(options, catalog, profile->run->mode);

	if (!view)
		return error_no_memory(err);
	if (view_update(view, catalog, profile, &suited, err) ||
	    (!options->is_quiet && report_check_view(view, &suited.filter, err)))
		return err->code;
	switch (options->format) {
	case FORMAT_TREE:
		return write_tree(stream, view, options, err);
	case FORMAT_FOLDED:
		if (options->view.weighing == WEIGH_AUTO && warn_of_skew(view, err))
			return err->code;
		return folded_write(stream, view, err);
	case FORMAT_SVG:
		return picture_write(stream, &(struct flame){ view, NULL, options->from_leaf },
				     err);
	case FORMAT_PPROF:
		return options->compact.samples
			       ? pprof_compact_write(stream, view, options->compact, err)
			       : pprof_write(stream, view, err);
	case FORMAT_FIREFOX:
		return firefox_write(stream, view, err);
	case FORMAT_BRANCHES:
	case FORMAT_BOLT:
	case FORMAT_LLVM:
		return branches_write(stream, view, options, err);
	default:
		return write_findings(stream, view, options, err);
	}
}
