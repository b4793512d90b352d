#include "tui/draw.h"

#include "tui/prompt.h"

#define BUTTON_WIDTH 8

static const char *const buttons[] = { "Help",	 "Save",  "Search", "Filter", "Tree",
				       "SortBy", "Pause", "Reset",  "Code",   "Quit" };

static int tab_width(int tab)
{
	return strlen(all_pages[tab]->title) + strlen(" 1  ");
}

int draw_key_at(const struct screen *screen, int x, int y)
{
	if (y == screen->layout.buttons)
		return PRESS_F(MIN(x / BUTTON_WIDTH + 1, (int)COUNT_OF(buttons)));
	for (int tab = 0; y == screen->layout.tabs && tab < TAB_COUNT; tab++) {
		x -= tab_width(tab);
		if (x < 0)
			return '1' + tab;
	}
	return PRESS_CLICK;
}

static void draw_tabs(const struct screen *screen, struct pen pen)
{
	for (int tab = 0; tab < TAB_COUNT; tab++) {
		const bool is_present = tab == (int)screen->page;

		pen_print(&pen, is_present ? STYLE_HEADING : STYLE_CAPTION, " %d ", tab + 1);
		pen_print(&pen, is_present ? STYLE_HEADING : STYLE_PLAIN, "%s ",
			  all_pages[tab]->title);
	}
	if (screen->is_inverted && screen_page(screen)->filters_stacks)
		pen_write(&pen, STYLE_WARM, " inverted");
}

static void draw_buttons(const struct screen *screen, struct pen pen)
{
	pen_paint(pen, STYLE_BUTTON);
	for (size_t i = 0; i < COUNT_OF(buttons); i++) {
		struct pen button = pen_take(&pen, BUTTON_WIDTH);
		const bool resumes = screen->feed->is_paused && strcmp(buttons[i], "Pause") == 0;

		pen_print(&button, STYLE_PLAIN, "F%zu", i + 1);
		pen_write(&button, STYLE_BUTTON, resumes ? "Resume" : buttons[i]);
	}
}

static void draw_prompt(const struct screen *screen, struct pen pen)
{
	static const struct {
		const char *question, *keys;
	} prompts[] = {
		[PROMPT_SEARCH] = { "Search:", "F3 next, Enter keeps, Esc clears" },
		[PROMPT_FILTER] = { "Filter:", "Enter keeps, Esc clears" },
		[PROMPT_SAVE] = { "Save as:", "Enter saves, Esc cancels" },
	};
	const char *text = prompt_text(screen);

	pen_write(&pen, STYLE_BUTTON, prompts[screen->prompt].question);
	/* The end of a long text is the part that is being typed. */
	while (*text && ((int)strlen(text) > pen_room(&pen) - 2 || (*text & 0xc0) == 0x80))
		text++;
	pen_print(&pen, STYLE_STRONG, " %s", text);
	pen_write(&pen, STYLE_SELECTED, " ");
	pen_print(&pen, STYLE_FAINT, "  %s", prompts[screen->prompt].keys);
}

static void draw_status(const struct screen *screen, struct pen pen)
{
	const struct view *view = screen->feed->view;
	const struct row *row = screen_selection(screen);
	char amount[WEIGHT_TEXT_SIZE];

	if (*screen->message) {
		pen_write(&pen, STYLE_WARM, screen->message);
		return;
	}
	if (!row || !screen_page(screen)->self_heading)
		return;
	pen_print(&pen, STYLE_CAPTION, "%.2f%% (%s) ", view_percent(view, row->total),
		  weight_format(view->unit, row->total, amount));

	const uint32_t function = view_label(view, row->label)->function;
	const uint32_t full_name = catalog_function(view->catalog, function)->full_name;

	pen_write(&pen, STYLE_STRONG,
		  full_name ? catalog_string(view->catalog, full_name) : row->name);
	pen_print(&pen, STYLE_FAINT, "  %s", row->place);
}

static const char *why_no_rows(const struct screen *screen)
{
	if (*screen->pages[screen->page].filter)
		return "No row matches the filter. Esc clears it.";
	if (screen->page == PAGE_LOG)
		return "Notices and the command's output appear here.";
	if (!screen->feed->view->total && session_command_status(screen->feed->history.session))
		return "No samples: the command failed. Page 7 has its output.";
	if (!screen->feed->view->total)
		return feed_why_empty(screen->feed);
	return "Select a function that has samples, on page 1.";
}

void draw_screen(const struct screen *screen, struct canvas *canvas)
{
	const struct layout *layout = &screen->layout;
	const struct pen last_line = canvas_line(canvas, layout->buttons);

	draw_header(screen, canvas);
	draw_tabs(screen, canvas_line(canvas, layout->tabs));
	(screen_page(screen)->draw ? screen_page(screen)->draw : draw_table)(screen, canvas);
	if (!screen->rows.list.count && layout->body_height) {
		struct pen pen = canvas_line(canvas, layout->body);

		pen_print(&pen, STYLE_WARM, " %s", why_no_rows(screen));
	}
	draw_status(screen, canvas_line(canvas, layout->status));
	if (screen->prompt)
		draw_prompt(screen, last_line);
	else if (*screen->message && layout->status < 0)
		draw_status(screen, last_line);
	else
		draw_buttons(screen, last_line);
}
