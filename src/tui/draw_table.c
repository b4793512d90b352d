/* The columns are the shares, a bar, the amount, the place and the name, as far as they fit. */
#include <math.h>

#include "output/wording.h"
#include "tui/draw.h"

#define SHARE_WIDTH 8
#define AMOUNT_WIDTH 10
#define BAR_WIDTH 12
#define INDENT 2
#define MIN_PLACE_LIMIT 12

/* The least widths of a screen that has room for these. */
#define WIDTH_FOR_PLACE 60
#define WIDTH_FOR_AMOUNT 80
#define WIDTH_FOR_BAR 100

struct columns {
	struct pen self, total, bar, amount, place, name;
};

static struct columns part_line(const struct screen *screen, struct pen pen)
{
	const struct page *page = screen_page(screen);
	const int width = screen->layout.width;
	const bool has_weights = page->self_heading;
	const bool has_place = width >= WIDTH_FOR_PLACE || screen->page == PAGE_HELP;
	const int place_width = MAX((int)strlen(page->place_heading) + 1,
				    MIN(screen->rows.place_width, MAX(MIN_PLACE_LIMIT, width / 5)));
	struct columns columns;

	columns.self = pen_take(&pen, has_weights && !screen->rows.hides_self ? SHARE_WIDTH : 0);
	columns.total = pen_take(&pen, has_weights ? SHARE_WIDTH : 0);
	columns.amount =
		pen_take(&pen, has_weights && width >= WIDTH_FOR_AMOUNT ? AMOUNT_WIDTH : 0);
	pen_take(&pen, 1);
	columns.bar = pen_take(&pen, has_weights && width >= WIDTH_FOR_BAR ? BAR_WIDTH + 1 : 0);
	columns.place = pen_take(&pen, has_place ? place_width : 0);
	pen_take(&pen, has_place ? 2 : 0);
	columns.name = pen;
	return columns;
}

enum row_order draw_column_at(const struct screen *screen, int x)
{
	const struct columns columns =
		part_line(screen, (struct pen){ .end = screen->layout.width });

	if (x < columns.total.end)
		return x < columns.self.end ? ORDER_SELF : ORDER_TOTAL;
	if (x < columns.place.x)
		return ORDER_NONE;
	return x < columns.name.x ? ORDER_PLACE : ORDER_NAME;
}

/* The amount is that of the column by which the rows are sorted. */
static bool shows_self_amount(const struct screen *screen)
{
	return screen_order(screen) == ORDER_SELF;
}

static void draw_heading(const struct screen *screen, struct pen pen, enum row_order order,
			 const char *text)
{
	const bool is_sorted = order == screen_order(screen);
	const enum style style = is_sorted ? STYLE_SELECTED : STYLE_HEADING;
	const bool is_number = order == ORDER_SELF || order == ORDER_TOTAL;

	pen_print(&pen, style, "%*s", is_number ? SHARE_WIDTH - 1 : 0, text);
	pen_repeat(&pen, style, GLYPH_OPEN, is_sorted);
}

static void draw_headings(const struct screen *screen, struct pen pen)
{
	const struct page *page = screen_page(screen);
	struct columns columns = part_line(screen, pen);

	pen_paint(pen, STYLE_HEADING);
	if (page->self_heading) {
		draw_heading(screen, columns.self, ORDER_SELF, page->self_heading);
		draw_heading(screen, columns.total, ORDER_TOTAL, "Total");
		pen_print(&columns.amount, STYLE_HEADING, "%*s", AMOUNT_WIDTH - 1,
			  weight_heading(screen->feed->view->unit));
	}
	draw_heading(screen, columns.place, ORDER_PLACE, page->place_heading);
	draw_heading(screen, columns.name, ORDER_NAME, page->name_heading);
}

static enum style heat(double percent)
{
	if (percent >= 20)
		return STYLE_BAD;
	return percent >= 5 ? STYLE_WARM : STYLE_PLAIN;
}

static void draw_weights(const struct screen *screen, struct columns *columns,
			 const struct row *row)
{
	const struct view *view = screen->feed->view;
	const double self = screen->rows.hides_self ? 0 : view_percent(view, row->self);
	const double total = view_percent(view, row->total);
	const int self_cells = lround(self * BAR_WIDTH / 100);
	const int total_cells = lround(MIN(total, 100) * BAR_WIDTH / 100);
	char amount[WEIGHT_TEXT_SIZE];

	pen_print(&columns->self, row->self ? heat(self) : STYLE_FAINT, "%6.2f%%", self);
	pen_print(&columns->total, STYLE_PLAIN, "%6.2f%%", total);
	weight_format(view->unit, shows_self_amount(screen) ? row->self : row->total, amount);
	pen_print(&columns->amount, STYLE_FAINT, "%*s", AMOUNT_WIDTH - 1, amount);
	if (screen->rows.hides_self) {
		pen_repeat(&columns->bar, STYLE_GOOD, GLYPH_BAR, total_cells);
		return;
	}
	pen_repeat(&columns->bar, STYLE_GOOD, GLYPH_BAR, self_cells);
	pen_repeat(&columns->bar, STYLE_GOOD, GLYPH_FAINT_BAR, total_cells - self_cells);
}

/* A deep tree slides to the left, so that the selected name stays in view. */
static void draw_branch(const struct screen *screen, struct pen *pen, const struct row *row)
{
	const struct row *selection = screen_selection(screen);
	const int levels = MAX(1, pen_room(pen) / 2 / INDENT);
	const int hidden = selection ? MAX(0, (int)selection->depth - levels) : 0;
	const int depth = (int)row->depth - hidden;
	const int shown = MIN(depth, levels * 3 / 2);

	for (int level = 0; level < shown; level++) {
		const bool is_cut = (level == 0 && hidden) || (level == shown - 1 && depth > shown);

		pen_repeat(pen, STYLE_FAINT, is_cut ? GLYPH_CUT : GLYPH_GUIDE, 1);
		pen_take(pen, INDENT - 1);
	}

	struct pen marker = pen_take(pen, INDENT);

	if (row->kind != ROW_LEAF)
		pen_repeat(&marker, STYLE_CAPTION,
			   row->kind == ROW_OPEN ? GLYPH_OPEN : GLYPH_CLOSED, 1);
}

static void draw_row(const struct screen *screen, struct pen pen, const struct row *row)
{
	struct columns columns = part_line(screen, pen);

	if (row->kind == ROW_HEADING) {
		pen_print(&pen, row->style, " %s", row->name);
		return;
	}
	if (row->total)
		draw_weights(screen, &columns, row);
	pen_write(&columns.place, screen_page(screen)->self_heading ? STYLE_FAINT : STYLE_CAPTION,
		  row->place);
	if (row->kind != ROW_PLAIN)
		draw_branch(screen, &columns.name, row);
	pen_write(&columns.name, row_matches(row, screen->search) ? STYLE_MATCH : row->style,
		  row->name);
	if (row == screen_selection(screen))
		pen_paint(pen, STYLE_SELECTED);
}

void draw_table(const struct screen *screen, struct canvas *canvas)
{
	const struct layout *layout = &screen->layout;
	const size_t top = screen->pages[screen->page].top;

	draw_headings(screen, canvas_line(canvas, layout->headings));
	for (int line = 0; line < layout->body_height && top + line < screen->rows.list.count;
	     line++)
		draw_row(screen, canvas_line(canvas, layout->body + line),
			 &screen->rows.list.items[top + line]);
}
