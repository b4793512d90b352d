#include "tui/keys.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <wctype.h>

#include "base/clock.h"
#include "tui/draw.h"

/* The choice after the present one. A value that is not among them leads to the first. */
static uint64_t next_choice(const uint64_t *choices, size_t count, uint64_t present)
{
	for (size_t i = 0; i + 1 < count; i++)
		if (choices[i] == present)
			return choices[i + 1];
	return choices[0];
}

#define NEXT_OF(present, ...)                          \
	next_choice((const uint64_t[]){ __VA_ARGS__ }, \
		    COUNT_OF(((const uint64_t[]){ __VA_ARGS__ })), present)

static struct page_state *page_state(struct screen *screen)
{
	return &screen->pages[screen->page];
}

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

static void search_again(struct screen *screen, int step)
{
	find_match(screen, page_state(screen)->selected + step, step);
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

/* Makes the wildcard that matches any name with the typed text in it, in either case. */
static void focus_on_typed(struct focus *focus)
{
	char *pattern = focus->function;

	*pattern = '\0';
	if (!*focus->typed)
		return;
	*pattern++ = '*';
	for (const unsigned char *at = (const unsigned char *)focus->typed; *at; at++) {
		if (isalpha(*at))
			pattern += sprintf(pattern, "[%c%c]", tolower(*at), toupper(*at));
		else
			pattern += sprintf(pattern, "%s%c", ispunct(*at) ? "\\" : "", *at);
	}
	memcpy(pattern, "*", sizeof("*"));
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

const char *keys_prompt_text(const struct screen *screen)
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

/* False if the key is left for the page, as arrows are. */
static bool press_in_prompt(struct screen *screen, int code)
{
	const enum prompt prompt = screen->prompt;
	char *text = (char *)keys_prompt_text(screen);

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
		search_again(screen, 1);
	return code < PRESS_UP || code > PRESS_END;
}

static void clear_narrowest(struct screen *screen)
{
	struct focus *focus = &screen->focus;

	if (*screen->search)
		screen->search[0] = '\0';
	else if (*page_state(screen)->filter)
		page_state(screen)->filter[0] = '\0';
	else if (*focus->function)
		focus->function[0] = focus->typed[0] = '\0';
	else if (*focus->process)
		focus->process[0] = focus->thread[0] = focus->host[0] = '\0';
	else
		screen_go_to(screen, PAGE_FUNCTIONS);
	screen_mark_stale(screen, STALE_VIEW);
}

static void focus_on_selection(struct screen *screen)
{
	const struct view *view = screen->feed->view;
	const struct row *row = screen_selection(screen);
	const uint32_t function = row ? view_label(view, row->label)->function : 0;
	struct focus *focus = &screen->focus;

	if (!function) {
		screen_say(screen, "Select a function first");
		return;
	}

	const char *name =
		catalog_string(view->catalog, catalog_function(view->catalog, function)->name);

	/* A name that is too long matches by its start. */
	if (snprintf(focus->function, sizeof(focus->function), "%s", name) >=
	    (int)sizeof(focus->function))
		focus->function[sizeof(focus->function) - 2] = '*';
	focus->typed[0] = '\0';
	page_state(screen)->key = row->key;
}

static void show_next_event(struct screen *screen)
{
	const struct view *view = screen->feed->view;
	const size_t count = view->events.count;
	size_t shown = 0;

	while (shown < count && !view->events.items[shown].is_shown)
		shown++;
	for (size_t i = 1; i <= count; i++) {
		const uint32_t id = (shown + i) % count;

		if (view->events.items[id].samples && id != shown) {
			snprintf(screen->focus.event, sizeof(screen->focus.event), "%s",
				 catalog_string(view->catalog,
						catalog_event_type(view->catalog, id)->name));
			return;
		}
	}
	screen_say(screen, "There is no other event");
}

/* The keys that change which samples and frames are shown. */
static bool change_view(struct screen *screen, int code)
{
	struct feed_options *options = &screen->feed->options;
	struct filter *filter = &options->view.filter;
	struct display_options *display = &options->view.display;

	if (code == 'f') {
		focus_on_selection(screen);
	} else if (code == 'e') {
		show_next_event(screen);
	} else if (code == 'K') {
		filter->frames = NEXT_OF(filter->frames, FRAMES_ALL, FRAMES_USER, FRAMES_KERNEL);
	} else if (code == 'g') {
		display->groups = NEXT_OF(display->groups, GROUP_COMM, GROUP_PROCESS, GROUP_THREAD,
					  GROUP_CGROUP, GROUP_HOST, 0);
	} else if (code == 'o' && screen->feed->view->profile->run->mode == MODE_ON_CPU) {
		screen_say(screen, "Only --off-cpu and --wall tell states apart");
	} else if (code == 'o') {
		filter->states = NEXT_OF(filter->states, 0, 1U << STATE_RUNNING,
					 1U << STATE_BLOCKED, 1U << STATE_PREEMPTED);
	} else if (code == 'i') {
		display->no_inline = !display->no_inline;
		options->reads_debug_info = true;
		screen_say(screen, "Inlined functions are %s",
			   display->no_inline ? "hidden" : "shown");
	} else {
		return false;
	}
	screen_mark_stale(screen, STALE_VIEW);
	return true;
}

/* The keys that change which time is shown. */
static bool change_window(struct screen *screen, int code)
{
	struct feed *feed = screen->feed;
	struct error err;

	if (code != 'p' && code != 'r' && code != 'w')
		return false;
	if (!feed->options.is_live || (feed->has_ended && !feed->is_paused)) {
		screen_say(screen, "That works only while samples arrive");
	} else if (code == 'p') {
		feed->is_paused = !feed->is_paused;
		screen_mark_stale(screen, STALE_WINDOW);
	} else if (code == 'r') {
		if (feed_advance(feed, &err) < 0)
			screen_say(screen, "%s", err.message);
		feed_reset(feed);
		screen_mark_stale(screen, STALE_VIEW);
	} else {
		feed->options.window = NEXT_OF(feed->options.window, 5 * NS_PER_SECOND,
					       30 * NS_PER_SECOND, 300 * NS_PER_SECOND, 0);
		screen_mark_stale(screen, STALE_ROWS);
	}
	return true;
}

static void change_order(struct screen *screen, int step)
{
	struct page_state *state = page_state(screen);
	size_t count = 0;

	while (screen_page(screen)->orders[count])
		count++;
	if (!count) {
		screen_say(screen, "This page has one order");
		return;
	}
	state->order = (state->order + count + step) % count;
	/* A listing opens around the instruction that was selected. Other pages start again. */
	if (screen->page == PAGE_CODE)
		screen_select(screen, state->selected, 1);
	else
		state->selected = state->key = 0;
}

static void invert(struct screen *screen)
{
	if (screen->page != PAGE_FLAME)
		screen_go_to(screen, PAGE_TREE);
	screen->is_inverted = !screen->is_inverted;
	screen->zoom.count = 0;
	table_deinit(&screen->folds);
	page_state(screen)->selected = page_state(screen)->key = 0;
}

/* The keys that change the page, or how it lists its rows. */
static bool change_page(struct screen *screen, int code)
{
	const int tab = screen->page < TAB_COUNT ? screen->page : screen->previous_page;

	if (code >= '1' && code < '1' + TAB_COUNT) {
		screen_go_to(screen, code - '1');
	} else if (code == PRESS_TAB || code == PRESS_BACK_TAB) {
		screen_go_to(screen, (tab + (code == PRESS_TAB ? 1 : TAB_COUNT - 1)) % TAB_COUNT);
	} else if (code == 'a' || code == 'c') {
		screen_adopt_subject(screen);
		screen_go_to(screen, code == 'a' ? PAGE_CODE : PAGE_CALLS);
	} else if (code == 't') {
		screen_go_to(screen, screen->page == PAGE_TREE ? PAGE_FUNCTIONS : PAGE_TREE);
	} else if (code == PRESS_F(1)) {
		screen_go_to(screen, PAGE_HELP);
	} else if (code == 'H') {
		screen->hides_threads = !screen->hides_threads;
	} else if (code == 'I') {
		invert(screen);
	} else if (code == '>' || code == '<') {
		change_order(screen, code == '>' ? 1 : -1);
	} else if (code == PRESS_ESCAPE) {
		clear_narrowest(screen);
	} else {
		return false;
	}
	screen_mark_stale(screen, STALE_ROWS);
	return true;
}

static bool move(struct screen *screen, int code)
{
	const ptrdiff_t index = page_state(screen)->selected;
	const int page = MAX(1, screen->layout.body_height - 1);

	if (code == PRESS_UP || code == PRESS_PAGE_UP)
		screen_select(screen, index - (code == PRESS_UP ? 1 : page), -1);
	else if (code == PRESS_DOWN || code == PRESS_PAGE_DOWN)
		screen_select(screen, index + (code == PRESS_DOWN ? 1 : page), 1);
	else if (code == PRESS_HOME || code == PRESS_END)
		screen_select(screen, code == PRESS_HOME ? 0 : PTRDIFF_MAX, 1);
	else if (code == 'n' || code == 'N')
		search_again(screen, code == 'n' ? 1 : -1);
	else
		return false;
	return true;
}

static void click_on_row(struct screen *screen, struct key key)
{
	const int line = key.y - screen->layout.body;
	const size_t index = page_state(screen)->top + line;

	if (line >= 0 && line < screen->layout.body_height && index < screen->rows.list.count)
		screen_select(screen, index, 1);
}

/* Of the keys that do the same, the one that the rest of this file knows. */
static int usual_code(int code)
{
	static const int synonyms[][2] = {
		{ 'h', PRESS_F(1) }, { '?', PRESS_F(1) },  { PRESS_F(2), 's' },
		{ PRESS_F(3), '/' }, { PRESS_F(4), '\\' }, { PRESS_F(5), 't' },
		{ PRESS_F(6), '>' }, { PRESS_F(7), 'p' },  { PRESS_F(8), 'r' },
		{ PRESS_F(9), 'a' }, { PRESS_F(10), 'q' }, { ' ', 'p' },
		{ 'Z', 'p' },	     { 'j', PRESS_DOWN },  { 'k', PRESS_UP },
	};

	for (size_t i = 0; i < COUNT_OF(synonyms); i++)
		if (synonyms[i][0] == code)
			return synonyms[i][1];
	return code;
}

void keys_press(struct screen *screen, struct key key)
{
	const struct page *page = screen_page(screen);

	if (!key.code || key.code == PRESS_RESIZE)
		return;
	screen->message[0] = '\0';
	if (screen->prompt && press_in_prompt(screen, key.code))
		return;
	if (key.code == PRESS_CLICK)
		key.code = draw_key_at(screen, key.x, key.y);
	key.code = usual_code(key.code);
	if ((page->press && page->press(screen, key)) || move(screen, key.code) ||
	    change_page(screen, key.code) || change_view(screen, key.code) ||
	    change_window(screen, key.code))
		return;
	switch (key.code) {
	case '/':
		screen->search[0] = '\0';
		screen->prompt = PROMPT_SEARCH;
		break;
	case '\\':
		screen->prompt = PROMPT_FILTER;
		break;
	case 's':
		screen->prompt = PROMPT_SAVE;
		break;
	case PRESS_CLICK:
		click_on_row(screen, key);
		break;
	default:
		screen->wants_quit = key.code == 'q';
	}
}
