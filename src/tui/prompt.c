#include "tui/prompt.h"

#include <inttypes.h>
#include <limits.h>
#include <wctype.h>

static void find_match(struct screen *screen, size_t from, int step)
{
	const size_t count = screen->rows.list.count;

	for (size_t i = 0; i < count; i++) {
		const size_t index = (from + count + i * step) % count;

		if (row_matches(&screen->rows.list.items[index], screen->search)) {
			screen_select(screen, index, 1);
			return;
		}
	}
	if (*screen->search)
		screen_say(screen, "Nothing here matches \"%s\"", screen->search);
}

void prompt_search_again(struct screen *screen, int step)
{
	find_match(screen, screen_page_state(screen)->selected + step, step);
}

static void search_afresh(struct screen *screen)
{
	struct error err;

	/* The tree unfolds to show the matches. */
	if (screen->page == PAGE_TREE)
		screen_mark_stale(screen, STALE_ROWS);
	if (screen_update(screen, &err) < 0)
		screen_say(screen, "%s", err.message);
	else
		find_match(screen, 0, 1);
}

static void apply_filter(struct screen *screen)
{
	if (screen_page(screen)->filters_stacks) {
		focus_on_typed(&screen->focus);
		screen_mark_stale(screen, STALE_VIEW);
	}
	screen_mark_stale(screen, STALE_ROWS);
}

static void save(struct screen *screen)
{
	struct error err;
	uint64_t saved;

	if (feed_save(screen->feed, screen->save_path, &saved, &err) < 0)
		screen_say(screen, "Not saved: %s", err.message);
	else
		screen_say(screen, "Saved %" PRIu64 " samples to %s", saved, screen->save_path);
}

const char *prompt_text(const struct screen *screen)
{
	if (screen->prompt == PROMPT_SEARCH)
		return screen->search;
	if (screen->prompt == PROMPT_SAVE)
		return screen->save_path;
	return screen_page(screen)->filters_stacks ? screen->focus.typed
						   : screen->pages[screen->page].filter;
}

/* False if the key is not one that edits. */
static bool edit(char text[TYPED_SIZE], int code)
{
	size_t length = strlen(text);

	if (code == PRESS_BACKSPACE) {
		while (length && (text[--length] & 0xc0) == 0x80)
			;
	} else if (code == CONTROL('U')) {
		length = 0;
	} else if (code < PRESS_UP && iswprint(code) && length + MB_LEN_MAX < TYPED_SIZE) {
		const size_t size = wcrtomb(text + length, code, &(mbstate_t){ 0 });

		length += size <= MB_LEN_MAX ? size : 0;
	} else {
		return false;
	}
	text[length] = '\0';
	return true;
}

bool prompt_press(struct screen *screen, int code)
{
	const enum prompt prompt = screen->prompt;
	char *text = (char *)prompt_text(screen);

	if (code == PRESS_ENTER || code == PRESS_ESCAPE)
		screen->prompt = PROMPT_NONE;
	if (prompt == PROMPT_SAVE) {
		if (code == PRESS_ENTER && *text)
			save(screen);
		edit(text, code);
		return true;
	}
	if (edit(text, code == PRESS_ESCAPE ? CONTROL('U') : code)) {
		if (prompt == PROMPT_SEARCH)
			search_afresh(screen);
		else
			apply_filter(screen);
		return true;
	}
	if (prompt == PROMPT_SEARCH && code == PRESS_F(3))
		prompt_search_again(screen, 1);
	return code < PRESS_UP || code > PRESS_END;
}

void prompt_open(struct screen *screen, enum prompt prompt)
{
	screen->prompt = prompt;
	if (prompt == PROMPT_SEARCH)
		screen->search[0] = '\0';
}
