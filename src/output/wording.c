#include "output/wording.h"

#include <inttypes.h>
#include <math.h>
#include <wchar.h>

#include "base/text.h"

#define MAX_COMMAND_LENGTH 72
#define MAX_COLUMN_SIZE 1024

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
	case WEIGHT_IN_BYTES:
		return "Bytes";
	default:
		return "Time";
	}
}

const char *weight_in_words(const struct view *view, uint64_t weight, char text[WEIGHT_TEXT_SIZE])
{
	const size_t length = strlen(weight_format(view->unit, weight, text));

	if (view->unit != WEIGHT_IN_NANOSECONDS && view->unit != WEIGHT_IN_MICROSECONDS &&
	    view->unit != WEIGHT_IN_BYTES)
		snprintf(text + length, WEIGHT_TEXT_SIZE - length, " %s",
			 weight_unit_name(view->unit));
	return text;
}

/* Of one printable character. Where the locale cannot tell, it is taken to be narrow. */
static size_t character_width(const char *character, size_t length)
{
	wchar_t wide;
	const int width = mbtowc(&wide, character, length) > 0 ? wcwidth(wide) : -1;

	return width < 0 ? 1 : width;
}

/* Returns the length of the longest start of the text that fits, and lessens `room` by its width.
 */
static size_t fit_columns(const char *printable, size_t *room)
{
	size_t used = 0;

	while (printable[used]) {
		size_t length = 1;

		while ((printable[used + length] & 0xc0) == 0x80)
			length++;

		const size_t width = character_width(printable + used, length);

		if (width > *room)
			break;
		*room -= width;
		used += length;
	}
	return used;
}

size_t printed_width(const char *text)
{
	char printable[MAX_COLUMN_SIZE];
	size_t room = SIZE_MAX;

	text_escape(printable, sizeof(printable), text, "");
	fit_columns(printable, &room);
	return SIZE_MAX - room;
}

void write_padded(FILE *stream, const char *text, size_t width)
{
	const char *ellipsis = printed_width(text) > width ? "..." : "";
	char printable[MAX_COLUMN_SIZE];
	size_t room = width - MIN(width, strlen(ellipsis));

	text_escape(printable, sizeof(printable), text, "");

	const size_t length = fit_columns(printable, &room);

	fprintf(stream, "%.*s%s%*s", (int)length, printable, ellipsis, (int)room, "");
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
				    view->weighs_live_bytes ? "live" : name);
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
