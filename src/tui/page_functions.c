/* The functions, and the callers and callees of one of them. */
#include "analysis/rankings.h"
#include "tui/screen.h"

static int build_functions(struct screen *screen, struct error *err)
{
	const struct view *view = screen->feed->view;
	const enum row_order order = screen_order(screen);
	AUTO(ranking_deinit) struct ranking ranking = { 0 };
	const int result = rank_functions(view, order == ORDER_TOTAL ? RANK_BY_TOTAL : RANK_BY_SELF,
					  &ranking, err);

	if (result < 0)
		return result;
	array_for_each(rank, &ranking.ranks)
		rows_add(&screen->rows, row_of_label(view, rank->id, rank->self, rank->total));
	if (order == ORDER_NAME || order == ORDER_PLACE)
		rows_sort(&screen->rows, 0, order);
	return 0;
}

static bool press_in_functions(struct screen *screen, struct key key)
{
	if (key.code != PRESS_ENTER && key.code != PRESS_RIGHT)
		return false;
	screen_go_to(screen, PAGE_CALLS);
	return true;
}

const struct page functions_page = {
	.title = "Functions",
	.self_heading = "Self",
	.place_heading = "Library",
	.name_heading = "Function",
	.orders = { ORDER_SELF, ORDER_TOTAL, ORDER_NAME, ORDER_PLACE },
	.build = build_functions,
	.press = press_in_functions,
};

/* A function may be its own caller and callee, so each part of the page has keys of its own. */
enum part {
	PART_SUBJECT,
	PART_CALLERS,
	PART_CALLEES,
	PART_SELF,
};

static int add_calls(struct screen *screen, uint32_t subject, enum part part, struct error *err)
{
	const struct view *view = screen->feed->view;
	AUTO(ranking_deinit) struct ranking ranking = { 0 };
	const int result = part == PART_CALLERS ? rank_callers(view, subject, &ranking, err)
						: rank_callees(view, subject, &ranking, err);

	if (result < 0)
		return result;
	rows_add_heading(&screen->rows, part == PART_CALLERS ? "Callers" : "Callees");
	array_for_each(rank, &ranking.ranks) {
		struct row row = row_of_label(view, rank->id, 0, rank->total);

		row.key += part;
		rows_add(&screen->rows, row);
	}
	return 0;
}

static int build_calls(struct screen *screen, struct error *err)
{
	const struct view *view = screen->feed->view;
	const uint32_t subject = screen_subject(screen);
	const struct label *label = view_label(view, subject);
	struct rows *rows = &screen->rows;

	rows->hides_self = true;
	if (!subject)
		return 0;

	const int result = add_calls(screen, subject, PART_CALLERS, err);
	struct row row = row_of_label(view, subject, label->self, label->total);

	if (result < 0)
		return result;
	row.style = STYLE_STRONG;
	rows_add_heading(rows, "Function");
	rows_add(rows, row);
	if (label->self)
		rows_add(rows, (struct row){ .key = row.key + PART_SELF,
					     .self = label->self,
					     .total = label->self,
					     .name = "(self)",
					     .style = STYLE_FAINT });
	return add_calls(screen, subject, PART_CALLEES, err);
}

static void follow_call(struct screen *screen)
{
	const uint64_t before = screen->subject;

	if (!screen_adopt_subject(screen) || screen->subject == before)
		return;
	if (screen->trail_length == TRAIL_LENGTH)
		memmove(screen->trail, screen->trail + 1,
			--screen->trail_length * sizeof(*screen->trail));
	screen->trail[screen->trail_length++] = before;
}

static void retrace_call(struct screen *screen)
{
	if (!screen->trail_length) {
		screen_go_to(screen, PAGE_FUNCTIONS);
		return;
	}
	screen->subject = screen->trail[--screen->trail_length];
	screen->pages[PAGE_CALLS] = (struct page_state){ .key = screen->subject };
}

static bool press_in_calls(struct screen *screen, struct key key)
{
	if (key.code == PRESS_ENTER || key.code == PRESS_RIGHT)
		follow_call(screen);
	else if (key.code == PRESS_BACKSPACE || key.code == PRESS_LEFT)
		retrace_call(screen);
	else
		return false;
	screen_mark_stale(screen, STALE_ROWS);
	return true;
}

const struct page calls_page = {
	.title = "Calls",
	.self_heading = "Self",
	.place_heading = "Library",
	.name_heading = "Function",
	.build = build_calls,
	.press = press_in_calls,
};
