/* The flame graph, hanging from its root. Each row is a box, in depth-first order. */
#include <math.h>

#include "analysis/call_trees.h"
#include "base/hash.h"
#include "tui/screen.h"

static bool is_in_zoom(const struct screen *screen, const struct call_node *node)
{
	return !node->depth || node->depth > screen->zoom.count ||
	       screen->zoom.items[node->depth - 1] == node->path;
}

static bool opens_to_zoom(void *context, const struct call_node *node)
{
	const struct screen *screen = context;

	return node->depth < screen->zoom.count && is_in_zoom(screen, node);
}

static bool opens_in_zoom(void *context, const struct call_node *node)
{
	return is_in_zoom(context, node);
}

/* Finds the weight of the box that fills the width. If it has gone, the zoom backs out. */
static int weigh_zoom(struct screen *screen, struct call_tree *tree, uint64_t *weight,
		      struct error *err)
{
	const struct call_tree_options options = { .from_leaf = screen->is_inverted,
						   .is_open = opens_to_zoom,
						   .context = screen };
	size_t depth = 0;

	*weight = screen->feed->view->total;
	if (!screen->zoom.count)
		return 0;

	const int result = call_tree_build(tree, screen->feed->view, &options, err);

	if (result < 0)
		return result;
	array_for_each(node, &tree->nodes) {
		if (is_in_zoom(screen, node)) {
			depth = node->depth;
			*weight = node->total;
		}
	}
	screen->zoom.count = depth;
	return 0;
}

/* The shades only part a box from its neighbours. */
static enum style box_style(const struct label *label)
{
	if (label->kind == LABEL_USER)
		return STYLE_BOX_USER + hash_bytes(label->name, strlen(label->name)) % FLAME_SHADES;
	if (label->kind == LABEL_KERNEL)
		return STYLE_BOX_KERNEL;
	return label->kind == LABEL_MARK ? STYLE_BOX_MARK : STYLE_BOX_GROUP;
}

static int add_boxes(struct screen *screen, const struct call_tree *tree, struct error *err)
{
	const struct view *view = screen->feed->view;
	/* By node: where its next child starts. */
	AUTO_FREE uint64_t *next_offsets = calloc(tree->nodes.count, sizeof(*next_offsets));

	if (!next_offsets)
		return error_no_memory(err);
	for (uint32_t index = 0; index < tree->nodes.count; index++) {
		const struct call_node *node = &tree->nodes.items[index];

		if (!is_in_zoom(screen, node))
			continue;

		struct row row = row_of_label(view, node->label, node->self, node->total);

		row.key = index ? node->path : row.key;
		row.depth = node->depth;
		row.style = box_style(view_label(view, node->label));
		row.offset = next_offsets[index] = next_offsets[node->parent];
		next_offsets[node->parent] += index ? node->total : 0;
		rows_add(&screen->rows, row);
	}
	return 0;
}

static int build(struct screen *screen, struct error *err)
{
	AUTO(call_tree_deinit) struct call_tree tree = { 0 };
	const uint64_t width = MAX(1, screen->layout.width);
	uint64_t weight;
	int result = weigh_zoom(screen, &tree, &weight, err);

	if (result < 0 || !weight)
		return result;

	const struct call_tree_options options = {
		.from_leaf = screen->is_inverted,
		.by_name = screen_order(screen) == ORDER_NAME,
		.min_weight = (weight - 1) / width + 1,
		.is_open = opens_in_zoom,
		.context = screen,
	};

	screen->rows.hides_self = screen->is_inverted;
	result = call_tree_build(&tree, screen->feed->view, &options, err);
	return result < 0 ? result : add_boxes(screen, &tree, err);
}

static int column_at(const struct screen *screen, uint64_t offset)
{
	/* The boxes down to the zoomed one come first, one for each depth. */
	const uint64_t whole = screen->rows.list.items[screen->zoom.count].total;

	return lround((double)MIN(offset, whole) / (double)whole * screen->layout.width);
}

static void draw_box(const struct screen *screen, struct canvas *canvas, const struct row *row)
{
	const int left = column_at(screen, row->offset);
	const int line = (int)(row->depth - screen->pages[PAGE_FLAME].top);
	struct pen pen = canvas_line(canvas, screen->layout.body + line);
	enum style style = row_matches(row, screen->search) ? STYLE_MATCH : row->style;

	if (line < 0 || line >= screen->layout.body_height)
		return;
	if (row == screen_selection(screen))
		style = STYLE_SELECTED;
	pen_take(&pen, left);
	pen = pen_take(&pen, column_at(screen, row->offset + row->total) - left);
	pen_paint(pen, style);
	pen_repeat(&pen, style, GLYPH_EDGE, 1);
	if (pen_room(&pen) > 1)
		pen_write(&pen, style, row->name);
}

static void draw(const struct screen *screen, struct canvas *canvas)
{
	struct pen pen = canvas_line(canvas, screen->layout.headings);

	pen_paint(pen, STYLE_HEADING);
	pen_write(&pen, STYLE_HEADING, " Arrows move, Enter zooms in, Backspace zooms out");
	array_for_each(row, &screen->rows.list)
		draw_box(screen, canvas, row);
}

/* The nearest box at this depth, in the given direction. */
static void select_at_depth(struct screen *screen, const struct row *from, uint32_t depth, int step)
{
	const struct rows *rows = &screen->rows;

	for (size_t i = from - rows->list.items + step; i < rows->list.count; i += step) {
		if (rows->list.items[i].depth == depth) {
			screen_select(screen, i, 1);
			return;
		}
	}
}

static void select_widest_child(struct screen *screen, const struct row *parent)
{
	const struct row *widest = NULL, *last = array_last(&screen->rows.list);

	for (const struct row *row = parent + 1; row <= last && row->depth > parent->depth; row++)
		if (!widest || row->total > widest->total)
			widest = row;
	if (widest)
		screen_select(screen, widest - screen->rows.list.items, 1);
}

static bool select_clicked(struct screen *screen, struct key key)
{
	const int line = key.y - screen->layout.body;

	if (line < 0 || line >= screen->layout.body_height)
		return false;
	array_for_each(row, &screen->rows.list) {
		if (row->depth == screen->pages[PAGE_FLAME].top + line &&
		    key.x >= column_at(screen, row->offset) &&
		    key.x < column_at(screen, row->offset + row->total)) {
			screen_select(screen, row - screen->rows.list.items, 1);
			break;
		}
	}
	return true;
}

static void zoom_to(struct screen *screen, const struct row *box)
{
	if (!array_extend(&screen->zoom, box->depth)) {
		screen_say(screen, "Out of memory");
		return;
	}
	/* The last box of each depth before this one is its ancestor. */
	for (const struct row *row = screen->rows.list.items; row <= box; row++)
		if (row->depth && row->depth <= box->depth)
			screen->zoom.items[row->depth - 1] = row->key;
	screen->zoom.count = box->depth;
	screen_mark_stale(screen, STALE_ROWS);
}

/* Backs out past the boxes that are as wide, since those would look the same. */
static void zoom_out(struct screen *screen)
{
	const struct row *first = screen->rows.list.items, *box = first + screen->zoom.count;
	const uint64_t weight = box->total;

	while (box > first && box->total == weight)
		box--;
	zoom_to(screen, box->total == first->total ? first : box);
}

static bool press(struct screen *screen, struct key key)
{
	const struct row *row = screen_selection(screen);

	if (!row)
		return false;
	switch (key.code) {
	case PRESS_LEFT:
	case PRESS_RIGHT:
		select_at_depth(screen, row, row->depth, key.code == PRESS_LEFT ? -1 : 1);
		return true;
	case PRESS_UP:
		select_at_depth(screen, row, row->depth - 1, -1);
		return true;
	case PRESS_DOWN:
		select_widest_child(screen, row);
		return true;
	case PRESS_PAGE_UP:
	case PRESS_PAGE_DOWN:
		for (int i = 1; i < screen->layout.body_height; i++)
			press(screen,
			      (struct key){ key.code == PRESS_PAGE_UP ? PRESS_UP : PRESS_DOWN });
		return true;
	case PRESS_ENTER:
		zoom_to(screen, row);
		return true;
	case PRESS_BACKSPACE:
		zoom_out(screen);
		return true;
	case PRESS_CLICK:
		return select_clicked(screen, key);
	default:
		return false;
	}
}

const struct page flame_page = {
	.title = "Flame",
	.self_heading = "Self",
	.orders = { ORDER_NAME, ORDER_TOTAL },
	.filters_stacks = true,
	.build = build,
	.press = press,
	.draw = draw,
};
