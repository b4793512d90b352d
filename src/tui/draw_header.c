/* The header says what is shown, and how far to trust it. */
#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "tui/draw.h"

/* These have a meter only while they give frames, so that 80 columns are enough. */
#define OCCASIONAL_SOURCES (SOURCE_BIT(SOURCE_CODE) | SOURCE_BIT(SOURCE_RUNTIME))
#define VALUE_WIDTH ((int)sizeof("100.0%") - 1)

static void draw_field(struct pen *pen, const char *caption, enum style style, const char *value)
{
	pen_print(pen, STYLE_CAPTION, " %s ", caption);
	pen_print(pen, style, "%s ", value);
}

static void describe_state(const struct feed *feed, char *text, size_t size)
{
	const int status = session_command_status(feed->history.session);

	if (feed->is_paused)
		snprintf(text, size, " PAUSED ");
	else if (!feed->options.is_live)
		snprintf(text, size, feed->has_ended ? " FILE " : " READING ");
	else if (feed->has_ended && status)
		snprintf(text, size, " ENDED, status %d ", status);
	else
		snprintf(text, size, feed->has_ended ? " ENDED " : " LIVE ");
}

static void draw_title(const struct feed *feed, struct pen pen)
{
	const bool is_stopped = feed->is_paused || (feed->options.is_live && feed->has_ended);
	char state[32];

	describe_state(feed, state, sizeof(state));

	struct pen title = pen_take(&pen, pen_room(&pen) - (int)strlen(state));

	pen_write(&title, STYLE_STRONG, " lbrstack top  ");
	pen_write(&title, STYLE_PLAIN, feed->view->profile->run->command);
	pen_write(&pen, is_stopped ? STYLE_MATCH : STYLE_HEADING, state);
}

static void draw_trust(const struct feed *feed, struct pen *pen, bool has_meters)
{
	const struct run *run = feed->view->profile->run;
	const struct tally *tally = &feed->view->tally;
	const uint64_t lost = run_lost_samples(run);

	pen_write(pen, STYLE_CAPTION, " Samples ");
	pen_print(pen, STYLE_STRONG, "%" PRIu64 " ", tally->samples);
	if (!has_meters) {
		pen_write(pen, STYLE_CAPTION, " Complete ");
		pen_print(pen, STYLE_STRONG, "%.1f%% ", tally_percent(tally, tally->complete));
	}
	pen_write(pen, STYLE_CAPTION, " Lost ");
	pen_print(pen, lost ? STYLE_BAD : STYLE_STRONG, "%" PRIu64 " ", lost);
	if (feed->options.is_live) {
		pen_write(pen, STYLE_CAPTION, " Own CPU ");
		pen_print(pen, STYLE_STRONG, "%.1f%% ", feed->own_cpu);
	}
	for (int kind = 0; kind < LOSS_KIND_COUNT; kind++)
		if (run->losses[kind] && !loss_counts_samples(kind))
			pen_print(pen, STYLE_BAD, " %s %" PRIu64 " ", loss_kind_name(kind),
				  run->losses[kind]);
	if (tally->unchecked)
		pen_print(pen, STYLE_WARM, " unchecked LBR %" PRIu64 " ", tally->unchecked);
}

static void draw_coverage(const struct feed *feed, struct pen *pen)
{
	const struct view *view = feed->view;
	const double seconds = feed_seconds(feed);

	if (seconds > 0) {
		pen_write(pen, STYLE_CAPTION, " Time ");
		pen_print(pen, STYLE_STRONG, "%.*f s ", seconds < 10, seconds);
	}
	if (feed->options.is_live && feed->options.window)
		pen_print(pen, STYLE_FAINT, "of %g ", (double)feed->options.window / NS_PER_SECOND);
	for (uint32_t id = 0; id < view->events.count; id++) {
		const char *name =
			view->weighs_live_bytes ? "live" : catalog_event_name(view->catalog, id);

		if (view->events.items[id].samples)
			pen_print(pen, view->events.items[id].is_shown ? STYLE_PLAIN : STYLE_FAINT,
				  " %s", name);
	}
}

/* As in htop, the value stands at the right end of the bar. A negative share is "off". */
static void draw_meter(struct pen *line, const char *caption, int bar_width, double percent,
		       enum style style)
{
	char value[16] = "off";

	if (percent >= 0)
		snprintf(value, sizeof(value), "%.1f%%", percent);
	pen_print(line, STYLE_CAPTION, " %s", caption);
	if (bar_width < VALUE_WIDTH) {
		pen_print(line, STYLE_STRONG, " %s", value);
		return;
	}
	pen_write(line, STYLE_STRONG, "[");

	const int filled = percent > 0 ? (int)ceil(percent * bar_width / 100) : 0;
	const int value_start = bar_width - (int)strlen(value);

	for (int i = 0; i < bar_width; i++) {
		const char *blank = i < filled ? "|" : " ";

		pen_print(line, i < filled ? style : STYLE_FAINT, "%.1s",
			  i < value_start ? blank : value + i - value_start);
	}
	pen_write(line, STYLE_STRONG, "]");
}

static enum style completeness_style(double percent)
{
	if (percent >= 95)
		return STYLE_GOOD;
	return percent >= 80 ? STYLE_WARM : STYLE_BAD;
}

static void draw_meters(const struct view *view, struct pen pen)
{
	const struct tally *tally = &view->tally;
	const double complete = tally_percent(tally, tally->complete);
	unsigned shown = UNWIND_SOURCES & ~OCCASIONAL_SOURCES;
	int room = pen_room(&pen) - (int)strlen(" Complete[]");

	for_each_source(source, OCCASIONAL_SOURCES)
		shown |= tally->with_source[source] ? SOURCE_BIT(source) : 0;
	for_each_source(source, shown)
		room -= (int)(strlen(frame_source_name(source)) + strlen(" []"));

	const int bar_width = room / (1 + __builtin_popcount(shown));

	draw_meter(&pen, "Complete", bar_width, complete, completeness_style(complete));
	for_each_source(source, shown) {
		const bool is_on = view->profile->run->sources & SOURCE_BIT(source) ||
				   tally->with_source[source];

		draw_meter(&pen, frame_source_name(source), bar_width,
			   is_on ? tally_percent(tally, tally->with_source[source]) : -1,
			   STYLE_GOOD);
	}
}

static void draw_states(const struct view *view, struct pen *pen)
{
	for (int state = 0; state < THREAD_STATE_COUNT; state++) {
		char share[16];

		snprintf(share, sizeof(share), "%.1f%%", view_percent(view, view->by_state[state]));
		if (view->by_state[state])
			draw_field(pen, thread_state_name(state), STYLE_STRONG, share);
	}
}

static void draw_narrowing(const struct screen *screen, struct pen *pen)
{
	const struct filter *filter = &screen->feed->options.view.filter;
	const char *const frames[] = { [FRAMES_USER] = "user", [FRAMES_KERNEL] = "kernel" };
	const struct {
		const char *caption, *value;
	} fields[] = {
		{ "Host", filter->hosts },
		{ "Process", filter->processes },
		{ "Thread", filter->threads },
		{ "Through", *screen->focus.typed ? screen->focus.typed : filter->function },
		{ "Frames", frames[filter->frames] },
		{ "Filter", screen->pages[screen->page].filter },
		{ "Search", screen->search },
	};

	for (size_t i = 0; i < COUNT_OF(fields); i++)
		if (fields[i].value && *fields[i].value)
			draw_field(pen, fields[i].caption, STYLE_WARM, fields[i].value);
	for (int state = 0; state < THREAD_STATE_COUNT; state++)
		if (filter->states & 1U << state)
			draw_field(pen, "Only", STYLE_WARM, thread_state_name(state));
}

static void draw_groups(unsigned groups, struct pen *pen)
{
	static const struct {
		enum view_group group;
		const char *name;
	} names[] = { { GROUP_HOST, "host" },
		      { GROUP_CGROUP, "cgroup" },
		      { GROUP_PROCESS, "process" },
		      { GROUP_THREAD, "thread" },
		      { GROUP_COMM, "comm" } };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (groups != GROUP_COMM && groups & names[i].group)
			draw_field(pen, "By", STYLE_PLAIN, names[i].name);
	if (!groups)
		draw_field(pen, "By", STYLE_PLAIN, "nothing");
}

void draw_header(const struct screen *screen, struct canvas *canvas)
{
	const struct feed *feed = screen->feed;
	const bool is_full = screen->layout.header_height > 1;
	struct pen counts = canvas_line(canvas, is_full), scope = canvas_line(canvas, 3);

	draw_trust(feed, &counts, is_full);
	draw_coverage(feed, &counts);
	if (!is_full)
		return;
	draw_title(feed, canvas_line(canvas, 0));
	draw_meters(feed->view, canvas_line(canvas, 2));
	if (feed->view->profile->run->mode != MODE_ON_CPU)
		draw_states(feed->view, &scope);
	draw_narrowing(screen, &scope);
	draw_groups(feed->options.view.display.groups, &scope);
}
