/* The time in each library. */
#include "analysis/rankings.h"
#include "analysis/unnamed.h"
#include "base/hash.h"
#include "tui/screen.h"

static int build(struct screen *screen, struct error *err)
{
	const struct view *view = screen->feed->view;
	AUTO(ranking_deinit) struct ranking ranking = { 0 };

	if (rank_libraries(view, &ranking, err))
		return err->code;
	array_for_each(rank, &ranking.ranks) {
		const struct label *label = view_label(view, rank->id);
		const char *name = name_or_unknown(label->library);

		rows_add(&screen->rows,
			 (struct row){ .key = hash_bytes(name, strlen(name)),
				       .self = rank->self,
				       .total = rank->total,
				       .name = name,
				       .style = label->kind == LABEL_KERNEL ? STYLE_KERNEL
									    : STYLE_PLAIN });
	}
	rows_sort(&screen->rows, 0, screen_order(screen));
	return 0;
}

/* Enter lists the library's functions. */
static bool press(struct screen *screen, struct key key)
{
	const struct row *row = screen_selection(screen);
	struct page_state *functions = &screen->pages[PAGE_FUNCTIONS];

	if (!row || key.code != PRESS_ENTER)
		return false;
	*functions = (struct page_state){ .order = functions->order };
	snprintf(functions->filter, sizeof(functions->filter), "%s", row->name);
	screen_go_to(screen, PAGE_FUNCTIONS);
	return true;
}

const struct page libraries_page = {
	.title = "Libraries",
	.self_heading = "Self",
	.place_heading = "",
	.name_heading = "Library",
	.orders = { ORDER_SELF, ORDER_TOTAL, ORDER_NAME },
	.build = build,
	.press = press,
};
