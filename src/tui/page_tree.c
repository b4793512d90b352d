/* The call tree, from the root or from the leaves. Only what is unfolded gets built. */
#include "analysis/call_trees.h"
#include "tui/screen.h"

/* Nodes unfold by themselves down to these shares, which bounds the number of rows. */
#define HEAVY_SHARE 20
#define LIGHT_SHARE 2000

struct unfolder {
	const struct screen *screen;
	bool *leads_to_match; /* by view node; NULL unless a search needs it */
};

static bool is_open(void *context, const struct call_node *node)
{
	const struct unfolder *unfolder = context;
	const struct screen *screen = unfolder->screen;
	const struct fold *fold = table_find(&screen->folds, &node->path);
	const uint64_t total = screen->feed->view->total;

	if (fold)
		return fold->is_open;
	if (node->total <= total / LIGHT_SHARE)
		return false;
	if (unfolder->leads_to_match && unfolder->leads_to_match[node->view_node])
		return true;
	if (screen->unfolding == UNFOLD_HEAVY)
		return node->total > total / HEAVY_SHARE;
	return screen->unfolding == UNFOLD_ALL;
}

/* NULL means no memory. */
static bool *find_ways_to_matches(const struct view *view, const char *search)
{
	AUTO_FREE bool *matches = calloc(view->labels.count, sizeof(*matches));
	bool *leads = matches ? calloc(view->nodes.count, sizeof(*leads)) : NULL;

	if (!leads)
		return NULL;
	for (uint32_t id = 1; id < view->labels.count; id++)
		matches[id] = strcasestr(view_label(view, id)->name, search);
	for (uint32_t id = view->nodes.count - 1; id; id--) {
		const struct view_node *node = view_node(view, id);

		if (view->node_totals.items[id] && (leads[id] || matches[node->label]))
			leads[node->parent] = true;
	}
	return leads;
}

static void add_node(struct screen *screen, const struct call_tree *tree, uint32_t index)
{
	const struct call_node *node = &tree->nodes.items[index];
	struct row row = row_of_label(screen->feed->view, node->label, node->self, node->total);

	row.key = node->path;
	row.depth = node->depth - 1;
	if (node->end > index + 1)
		row.kind = ROW_OPEN;
	else
		row.kind = node->self < node->total ? ROW_CLOSED : ROW_LEAF;
	rows_add(&screen->rows, row);
}

static int build(struct screen *screen, struct error *err)
{
	const struct view *view = screen->feed->view;
	const bool is_searching = *screen->search && !screen->is_inverted;
	AUTO_FREE bool *leads = is_searching ? find_ways_to_matches(view, screen->search) : NULL;
	AUTO(call_tree_deinit) struct call_tree tree = { 0 };
	const struct call_tree_options options = {
		.from_leaf = screen->is_inverted,
		.by_name = screen_order(screen) == ORDER_NAME,
		.is_open = is_open,
		.context = &(struct unfolder){ screen, leads },
	};

	if (is_searching && !leads)
		return error_no_memory(err);

	const int result = call_tree_build(&tree, view, &options, err);

	screen->rows.hides_self = screen->is_inverted;
	for (uint32_t index = 1; result >= 0 && index < tree.nodes.count; index++)
		add_node(screen, &tree, index);
	return result;
}

static void set_fold(struct screen *screen, const struct row *row, bool opens)
{
	struct fold *fold = table_add(&screen->folds, &row->key, NULL);

	if (fold)
		fold->is_open = opens;
	else
		screen_say(screen, "Out of memory");
	screen->pages[PAGE_TREE].key = row->key;
	screen_mark_stale(screen, STALE_ROWS);
}

static void select_parent(struct screen *screen, const struct row *row)
{
	const struct row *first = screen->rows.list.items, *parent = row;

	while (row->depth && parent > first && parent->depth >= row->depth)
		parent--;
	screen_select(screen, parent - first, 1);
}

static bool press(struct screen *screen, struct key key)
{
	const struct row *row = screen_selection(screen);

	if (!row)
		return false;
	switch (key.code) {
	case PRESS_ENTER:
	case '+':
	case '-':
		set_fold(screen, row,
			 key.code == PRESS_ENTER ? row->kind != ROW_OPEN : key.code == '+');
		return true;
	case PRESS_RIGHT:
		if (row->kind == ROW_OPEN)
			screen_select(screen, row - screen->rows.list.items + 1, 1);
		else
			set_fold(screen, row, true);
		return true;
	case PRESS_LEFT:
		if (row->kind == ROW_OPEN)
			set_fold(screen, row, false);
		else
			select_parent(screen, row);
		return true;
	case '*':
		screen->unfolding = (screen->unfolding + 1) % (UNFOLD_NONE + 1);
		table_deinit(&screen->folds);
		screen_mark_stale(screen, STALE_ROWS);
		return true;
	default:
		return false;
	}
}

const struct page tree_page = {
	.title = "Tree",
	.self_heading = "Self",
	.place_heading = "Library",
	.name_heading = "Function",
	.orders = { ORDER_TOTAL, ORDER_NAME },
	.filters_stacks = true,
	.build = build,
	.press = press,
};
