/* All that top remembers between keys. keys.c changes it, and draw.c only reads it. */
#pragma once

#include "tui/feed.h"
#include "tui/focus.h"
#include "tui/journal.h"
#include "tui/page.h"
#include "tui/rows.h"

#define TRAIL_LENGTH 64

struct page_state {
	size_t selected, top; /* rows; in a flame graph, `top` is a depth */
	uint64_t key;	      /* of the row that the selection follows; 0 follows none */
	size_t order;	      /* an index in the page's orders */
	char filter[TYPED_SIZE];
};

enum prompt {
	PROMPT_NONE,
	PROMPT_SEARCH,
	PROMPT_FILTER,
	PROMPT_SAVE,
};

/* Whether the user has opened or closed a node of the tree. */
struct fold {
	uint64_t path;
	bool is_open;
};

enum unfolding {
	UNFOLD_HEAVY,
	UNFOLD_ALL,
	UNFOLD_NONE,
};

/* What has to be made again before the next drawing. Each includes those before it. */
enum staleness {
	STALE_NOTHING,
	STALE_ROWS,
	STALE_VIEW,
	STALE_WINDOW,
};

/* The line of each part of the screen; -1 if there is no room for it. */
struct layout {
	int width, header_height;
	int tabs, headings, body, body_height, status, buttons;
};

struct screen {
	struct feed *feed;
	const struct journal *journal;
	struct filter given_filter; /* the command line's */
	struct layout layout;
	enum staleness staleness;
	bool wants_quit, knows_mode;

	enum page_id page, previous_page;
	struct page_state pages[PAGE_COUNT];
	struct rows rows; /* of the present page */
	bool has_moved;	  /* since that page was entered */

	enum prompt prompt;
	char search[TYPED_SIZE], save_path[TYPED_SIZE];
	char message[JOURNAL_LINE_SIZE]; /* shown until the next key */
	uint64_t notices_seen;
	struct focus focus;

	uint64_t subject; /* the label_key of the function whose calls and code are shown */
	uint64_t trail[TRAIL_LENGTH]; /* earlier subjects */
	size_t trail_length;
	bool is_inverted, hides_threads;
	enum unfolding unfolding;
	struct table folds;
	ARRAY(uint64_t) zoom; /* the paths from below the flame graph's root to its widest box */
};

/* The feed and the journal must outlive the screen. */
void screen_init(struct screen *screen, struct feed *feed, const struct journal *journal);
void screen_deinit(struct screen *screen);

void screen_resize(struct screen *screen, int width, int height);
void screen_mark_stale(struct screen *screen, enum staleness staleness);

/* Makes again whatever is stale. Call it before each key and each drawing. */
int screen_update(struct screen *screen, struct error *err);

static inline const struct page *screen_page(const struct screen *screen)
{
	return all_pages[screen->page];
}

static inline struct page_state *screen_page_state(struct screen *screen)
{
	return &screen->pages[screen->page];
}

static inline enum row_order screen_order(const struct screen *screen)
{
	return screen_page(screen)->orders[screen->pages[screen->page].order];
}

/* NULL if the page has nothing to select. */
const struct row *screen_selection(const struct screen *screen);

/* Selects the row nearest to `index` that can be selected, looking first in the given direction. */
void screen_select(struct screen *screen, ptrdiff_t index, int direction);

void screen_go_to(struct screen *screen, enum page_id page);

/* Makes the selected row's function the subject. False if it has none. */
bool screen_adopt_subject(struct screen *screen);

/* The subject's label, or 0 if it is not in the view. */
uint32_t screen_subject(const struct screen *screen);

void screen_say(struct screen *screen, const char *format, ...) PRINTF_LIKE(2);
