#include "tui/screen.h"

#include <stdarg.h>

#define FULL_HEADER_HEIGHT 4
#define ROOMY_HEIGHT 14
#define CRAMPED_HEIGHT 5
#define FUNCTIONS_BY_TOTAL 1 /* among that page's orders */

const struct page *const all_pages[PAGE_COUNT] = {
	[PAGE_FUNCTIONS] = &functions_page,
	[PAGE_CALLS] = &calls_page,
	[PAGE_TREE] = &tree_page,
	[PAGE_FLAME] = &flame_page,
	[PAGE_THREADS] = &threads_page,
	[PAGE_CODE] = &code_page,
	[PAGE_LOG] = &log_page,
	[PAGE_LIBRARIES] = &libraries_page,
	[PAGE_HELP] = &help_page,
};

void screen_init(struct screen *screen, struct feed *feed, const struct journal *journal)
{
	*screen = (struct screen){
		.feed = feed,
		.journal = journal,
		.given_filter = feed->options.view.filter,
		.staleness = STALE_VIEW,
		.folds = TABLE_OF(struct fold, path),
	};
	/* The usual name is most likely that of the file on screen. */
	snprintf(screen->save_path, sizeof(screen->save_path), "%s",
		 feed->options.is_live ? "lbrstack.data" : "selection.data");
}

void screen_deinit(struct screen *screen)
{
	rows_deinit(&screen->rows);
	table_deinit(&screen->folds);
	array_deinit(&screen->zoom);
}

void screen_resize(struct screen *screen, int width, int height)
{
	const bool is_roomy = height >= ROOMY_HEIGHT, is_cramped = height < CRAMPED_HEIGHT;
	struct layout *layout = &screen->layout;
	int top = 0, bottom = height;

	layout->width = width;
	top += layout->header_height = is_roomy ? FULL_HEADER_HEIGHT : 1;
	layout->tabs = is_cramped ? -1 : top++;
	layout->headings = is_cramped ? -1 : top++;
	layout->buttons = bottom > top ? --bottom : -1;
	layout->status = is_roomy ? --bottom : -1;
	layout->body = top;
	layout->body_height = MAX(0, bottom - top);
	screen_mark_stale(screen, STALE_ROWS);
}

void screen_mark_stale(struct screen *screen, enum staleness staleness)
{
	screen->staleness = MAX(screen->staleness, staleness);
}

const struct row *screen_selection(const struct screen *screen)
{
	const size_t index = screen->pages[screen->page].selected;
	const struct rows *rows = &screen->rows;

	return index < rows->list.count && rows->list.items[index].kind != ROW_HEADING
		       ? &rows->list.items[index]
		       : NULL;
}

static void scroll_to_selection(struct screen *screen)
{
	struct page_state *state = screen_page_state(screen);
	const struct row *row = screen_selection(screen);
	const size_t height = MAX(1, screen->layout.body_height), count = screen->rows.list.count;
	const bool is_table = !screen_page(screen)->draw;
	size_t line = state->selected;

	if (is_table)
		state->top = MIN(state->top, count > height ? count - height : 0);
	else
		line = row ? row->depth : 0;
	/* The line above stays in view, since no key could bring a heading back. */
	state->top = MIN(state->top, line ? line - 1 : 0);
	if (line >= state->top + height)
		state->top = line - height + 1;
}

static ptrdiff_t skip_headings(const struct rows *rows, ptrdiff_t index, int direction)
{
	for (; index >= 0 && (size_t)index < rows->list.count; index += direction)
		if (rows->list.items[index].kind != ROW_HEADING)
			return index;
	return -1;
}

static void place_selection(struct screen *screen, ptrdiff_t index, int direction)
{
	const ptrdiff_t nearest = MAX(0, MIN(index, (ptrdiff_t)screen->rows.list.count - 1));

	index = skip_headings(&screen->rows, nearest, direction);
	if (index < 0)
		index = skip_headings(&screen->rows, nearest, -direction);
	screen->pages[screen->page].selected = MAX(0, index);
	scroll_to_selection(screen);
}

void screen_select(struct screen *screen, ptrdiff_t index, int direction)
{
	place_selection(screen, index, direction);

	const struct row *row = screen_selection(screen);

	screen->pages[screen->page].key = row ? row->key : 0;
	screen->has_moved = true;
}

static int make_rows(struct screen *screen, struct error *err)
{
	struct page_state *state = screen_page_state(screen);
	struct rows *rows = &screen->rows;

	rows_clear(rows);

	const int result = screen_page(screen)->build(screen, err);

	if (result < 0)
		return result;
	if (rows->out_of_memory)
		return error_no_memory(err);
	rows_filter(rows, state->filter);
	for (size_t i = 0; state->key && i < rows->list.count; i++) {
		if (rows->list.items[i].key == state->key) {
			state->selected = i;
			break;
		}
	}
	place_selection(screen, state->selected, 1);
	return 0;
}

int screen_update(struct screen *screen, struct error *err)
{
	const enum staleness staleness = screen->staleness;
	int result = 0;

	screen->staleness = STALE_NOTHING;
	if (staleness >= STALE_WINDOW)
		result = feed_advance(screen->feed, err);
	if (result >= 0 && staleness >= STALE_VIEW) {
		focus_apply(&screen->focus, &screen->given_filter,
			    &screen->feed->options.view.filter);
		result = feed_refresh(screen->feed, err);
	}
	/* A file tells its mode only as it is read. */
	if (!screen->knows_mode && screen->feed->view->total) {
		screen->knows_mode = true;
		if (feed_ranks_by_total(screen->feed))
			screen->pages[PAGE_FUNCTIONS].order = FUNCTIONS_BY_TOTAL;
	}
	if (result >= 0 && staleness >= STALE_ROWS)
		result = make_rows(screen, err);
	if (screen->notices_seen < screen->journal->notice_count) {
		screen->notices_seen = screen->journal->notice_count;
		screen_say(screen, "%s", journal_last_notice(screen->journal));
	}
	return result;
}

bool screen_adopt_subject(struct screen *screen)
{
	const struct row *row = screen_selection(screen);

	if (!row || !row->label)
		return false;

	const uint64_t subject = label_key(view_label(screen->feed->view, row->label));

	if (subject != screen->subject) {
		screen->pages[PAGE_CODE] =
			(struct page_state){ .order = screen->pages[PAGE_CODE].order };
		screen->pages[PAGE_CALLS] = (struct page_state){ .key = subject };
	}
	screen->subject = subject;
	return true;
}

uint32_t screen_subject(const struct screen *screen)
{
	const struct view *view = screen->feed->view;

	for (uint32_t id = 1; id < view->labels.count; id++)
		if (view_label(view, id)->total &&
		    label_key(view_label(view, id)) == screen->subject)
			return id;
	return 0;
}

void screen_go_to(struct screen *screen, enum page_id page)
{
	if (page == screen->page)
		return;
	if (screen->page == PAGE_FUNCTIONS || (screen->has_moved && screen->page != PAGE_CALLS))
		screen_adopt_subject(screen);
	if (screen->page != PAGE_HELP)
		screen->previous_page = screen->page;
	screen->page = page;
	screen->has_moved = false;
	screen->trail_length = 0;
	screen_mark_stale(screen, STALE_ROWS);
	if (page == PAGE_CODE && !screen->feed->options.reads_debug_info) {
		screen->feed->options.reads_debug_info = true;
		screen_mark_stale(screen, STALE_VIEW);
	}
}

void screen_say(struct screen *screen, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(screen->message, sizeof(screen->message), format, arguments);
	va_end(arguments);
}
