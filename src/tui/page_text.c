/* The pages that are only text: the log, and the help. */
#include "tui/screen.h"

static int build_log(struct screen *screen, struct error *err)
{
	const struct journal *journal = screen->journal;
	struct page_state *state = &screen->pages[PAGE_LOG];
	struct rows *rows = &screen->rows;

	(void)err;
	for (uint64_t number = journal_first(journal); number < journal->count; number++) {
		const struct journal_line *line = journal_line(journal, number);

		/* The journal may drop the line while the row is still shown. */
		rows_add(rows, (struct row){ .key = number + 1,
					     .name = rows_print(rows, "%s", line->text),
					     .place = line->is_notice ? "lbrstack" : "command",
					     .style = line->is_notice ? STYLE_WARM : STYLE_PLAIN });
	}
	if (*journal->unfinished)
		rows_add(rows, (struct row){ .key = journal->count + 1,
					     .name = rows_print(rows, "%s", journal->unfinished),
					     .place = "command" });
	if (!state->key)
		state->selected = rows->list.count;
	return 0;
}

/* End makes the selection follow new lines again. */
static bool press_in_log(struct screen *screen, struct key key)
{
	if (key.code != PRESS_END)
		return false;
	screen->pages[PAGE_LOG].key = 0;
	screen_mark_stale(screen, STALE_ROWS);
	return true;
}

const struct page log_page = {
	.title = "Log",
	.place_heading = "From",
	.name_heading = "Line",
	.build = build_log,
	.press = press_in_log,
};

static const struct {
	const char *keys, *effect;
} help[] = {
	{ "1-8 Tab", "Go to a page; Shift-Tab goes back" },
	{ "Arrows j k", "Move; also PgUp, PgDn, Home, End and the mouse" },
	{ "Enter", "Show the calls, unfold, zoom in, or pick a process or a library" },
	{ "Backspace", "Go back a call, or zoom out" },
	{ "F3 / n N", "Search; go to the next or the previous match" },
	{ "F4 \\", "Filter the rows; in Tree and Flame, the stacks" },
	{ "f", "Focus on the stacks that hold the selected function" },
	{ "Esc", "Clear the search, then the filter, then the focus" },
	{ "F5 t I", "Show the tree; invert the tree and the flame graph" },
	{ "F6 > <", "Sort by the next or the previous column" },
	{ "F7 Space p", "Pause the screen; sampling goes on" },
	{ "F8 r", "Reset: forget the samples so far" },
	{ "F9 a", "Show the selected function's lines and instructions" },
	{ "F2 s", "Save the samples on screen as a recording" },
	{ "F10 q", "Quit" },
	{ "c", "Show the selected function's callers and callees" },
	{ "w", "Cover the last 5 s, 30 s, 5 min, or everything" },
	{ "K", "Show all frames, user frames or kernel frames" },
	{ "F", "Frames beside Python, Java or JavaScript: mixed, script, native or all" },
	{ "i", "Show or hide inlined functions" },
	{ "g", "Group stacks by name, process, thread, cgroup or host" },
	{ "e", "Show the next event" },
	{ "o", "Show all, running, blocked or preempted time" },
	{ "H", "Show or hide the threads of each process" },
	{ "+ - *", "Unfold or fold a node; unfold all, none or the heavy ones" },
	{ "Ctrl-L", "Draw the screen again" },
	{ NULL, "What the numbers mean" },
	{ "Self", "The share that was in the function itself" },
	{ "Total", "The share that was in it, or in what it called" },
	{ "Complete", "Stacks with no [gap] that are not [truncated]" },
	{ "lbr fp cfi", "Samples with a frame from that source; also stitch" },
	{ "Lost", "Samples that were dropped since the start" },
};

static int build_help(struct screen *screen, struct error *err)
{
	(void)err;
	for (size_t i = 0; i < COUNT_OF(help); i++) {
		if (help[i].keys)
			rows_add(&screen->rows, (struct row){ .key = i + 1,
							      .name = help[i].effect,
							      .place = help[i].keys });
		else
			rows_add_heading(&screen->rows, help[i].effect);
	}
	return 0;
}

static bool press_in_help(struct screen *screen, struct key key)
{
	if (key.code != PRESS_ESCAPE && key.code != PRESS_ENTER && key.code != 'q' &&
	    key.code != PRESS_F(1))
		return false;
	screen_go_to(screen, screen->previous_page);
	return true;
}

const struct page help_page = {
	.title = "Help",
	.place_heading = "Key",
	.name_heading = "Effect (Esc leaves the help)",
	.build = build_help,
	.press = press_in_help,
};
