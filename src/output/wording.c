#include "output/wording.h"

#include <inttypes.h>
#include <math.h>
#include <wchar.h>

#include "base/text.h"

#define MAX_COMMAND_LENGTH 72

const char *run_mode_name(enum run_mode mode)
{
	if (mode == MODE_ON_CPU)
		return "on-cpu";
	return mode == MODE_OFF_CPU ? "off-cpu" : "wall";
}

const char *location_name(const struct catalog *catalog, uint32_t location)
{
	const struct naming *naming = catalog_naming(catalog, location);

	if (!naming)
		return "[unknown]";
	return catalog_string(
		catalog,
		catalog_function(catalog, catalog->lines.items[naming->first_line].function)->name);
}

const char *frame_name(const struct catalog *catalog, const struct frame *frame)
{
	if (!frame->location)
		return frame_mark_name(frame->source);
	return catalog_string(
		catalog,
		catalog_function(catalog, catalog_real_function(catalog, frame->location))->name);
}

const char *weight_heading(enum weight_unit unit)
{
	switch (unit) {
	case WEIGHT_IN_SAMPLES:
		return "Samples";
	case WEIGHT_IN_HITS:
		return "Hits";
	case WEIGHT_IN_EVENTS:
		return "Events";
	default:
		return "Time";
	}
}

const char *weight_in_words(const struct view *view, uint64_t weight, char text[WEIGHT_TEXT_SIZE])
{
	const size_t length = strlen(weight_format(view->unit, weight, text));

	if (view->unit != WEIGHT_IN_NANOSECONDS && view->unit != WEIGHT_IN_MICROSECONDS)
		snprintf(text + length, WEIGHT_TEXT_SIZE - length, " %s",
			 weight_unit_name(view->unit));
	return text;
}

size_t printed_width(const char *text)
{
	char escaped[256];
	wchar_t wide[sizeof(escaped)];

	text_escape(escaped, sizeof(escaped), text, "");

	const size_t length = mbstowcs(wide, escaped, COUNT_OF(wide));
	const int width = length == (size_t)-1 ? -1 : wcswidth(wide, length);

	return width < 0 ? strlen(escaped) : (size_t)width;
}

void write_padded(FILE *stream, const char *text, size_t width)
{
	text_write(stream, text, "");
	for (size_t used = printed_width(text); used < width; used++)
		fputc(' ', stream);
}

void write_label(FILE *stream, const struct label *label)
{
	text_write(stream, label->name, "");
	if (*label->library && !text_starts_with(label->name, label->library)) {
		fputs("  ", stream);
		text_write(stream, label->library, "");
	}
}

static void append_command(char headline[HEADLINE_SIZE], const char *command)
{
	char start[MAX_COMMAND_LENGTH + 1];

	text_escape(start, sizeof(start), command, "");
	text_append(headline, HEADLINE_SIZE, "%s%s", start,
		    strlen(command) > MAX_COMMAND_LENGTH ? "..." : "");
}

void view_headline(const struct view *view, char headline[HEADLINE_SIZE])
{
	const char *command = view->profile->run->command;
	const uint64_t duration = view->duration;
	bool has_details = false, hides_events = false;
	char time[WEIGHT_TEXT_SIZE];

	headline[0] = '\0';
	append_command(headline, *command ? command : "Profile");
	array_for_each(event, &view->events) {
		const char *name = catalog_event_name(view->catalog, event - view->events.items);

		hides_events |= event->samples && !event->is_shown;
		if (event->is_shown && *name) {
			text_append(headline, HEADLINE_SIZE, "%s%s", has_details ? ", " : " (",
				    name);
			has_details = true;
		}
	}
	if (duration)
		text_append(headline, HEADLINE_SIZE, "%s%s", has_details ? ", " : " (",
			    weight_format(WEIGHT_IN_NANOSECONDS, duration, time));
	if (has_details || duration)
		text_append(headline, HEADLINE_SIZE, "%s)",
			    hides_events ? "; other events are not shown" : "");
	if (view->is_filtered)
		text_append(headline, HEADLINE_SIZE, ", filtered");
}

/* Rounded down, so that 100% means all. */
static double percent_complete(const struct view *view)
{
	return floor(view_percent(view, view->complete) * 10) / 10;
}

void view_describe_states(const struct view *view, char line[HEADLINE_SIZE])
{
	const enum run_mode mode = view->profile->run->mode;
	char weight[WEIGHT_TEXT_SIZE];

	line[0] = '\0';
	if (mode == MODE_ON_CPU || !view->total)
		return;
	line += sprintf(line, "%s in all", weight_in_words(view, view->total, weight));
	for (int state = mode == MODE_WALL ? STATE_RUNNING : STATE_BLOCKED;
	     state < THREAD_STATE_COUNT; state++)
		line += sprintf(line, ", %s %s (%.1f%%)",
				weight_format(view->unit, view->by_state[state], weight),
				thread_state_name(state),
				view_percent(view, view->by_state[state]));
	sprintf(line, "; %.1f%% of it in complete stacks", percent_complete(view));
}

void diff_describe_side(const struct diff *diff, enum side side, char line[HEADLINE_SIZE])
{
	const struct view *view = diff->sides[side];
	char headline[HEADLINE_SIZE], weight[WEIGHT_TEXT_SIZE];

	view_headline(view, headline);
	snprintf(line, HEADLINE_SIZE, "%s %.900s, %s, %.1f%% complete",
		 side == BEFORE ? "Before:" : "After: ", headline,
		 weight_in_words(view, view->total, weight), percent_complete(view));
}

void write_preamble(FILE *stream, const struct view *view)
{
	char line[HEADLINE_SIZE];

	view_headline(view, line);
	text_write(stream, line, "");
	run_summarize(view->profile->run, &view->tally, line, sizeof(line));
	fprintf(stream, "\n%s\n", line);
	view_describe_states(view, line);
	if (*line)
		fprintf(stream, "%s\n", line);
	if (view->tally.unchecked)
		fputs("Unchecked LBR frames had no stack memory to confirm them: after a longjmp, an\n"
		      "exception or a signal, some may be calls that had already ended.\n",
		      stream);
}
