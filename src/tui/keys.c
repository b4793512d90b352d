#include "tui/keys.h"

#include "base/clock.h"
#include "tui/draw.h"
#include "tui/prompt.h"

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

static void clear_narrowest(struct screen *screen)
{
	if (*screen->search)
		screen->search[0] = '\0';
	else if (*screen_page_state(screen)->filter)
		screen_page_state(screen)->filter[0] = '\0';
	else if (!focus_widen(&screen->focus))
		screen_go_to(screen, PAGE_FUNCTIONS);
	screen_mark_stale(screen, STALE_VIEW);
}

static void focus_on_selection(struct screen *screen)
{
	const struct view *view = screen->feed->view;
	const struct row *row = screen_selection(screen);
	const struct label *label = view_label(view, row ? row->label : 0);
	/* The label's own name may end in a line's number. */
	const uint32_t name = catalog_function(view->catalog, label->function)->name;

	if (!row || (!label_is_function(label) && label->kind != LABEL_MARK)) {
		screen_say(screen, "Select a function first");
		return;
	}
	focus_on_name(&screen->focus, name ? catalog_string(view->catalog, name) : label->name);
	screen_page_state(screen)->key = row->key;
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
		if (!focus_on_next_event(&screen->focus, screen->feed->view))
			screen_say(screen, "There is no other event");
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
	} else if (code == 'F') {
		display->frame_set = NEXT_OF(display->frame_set, FRAME_SET_MIXED, FRAME_SET_SCRIPT,
					     FRAME_SET_NATIVE, FRAME_SET_ALL);
		screen_say(screen, "Frames: %s",
			   frame_set_names[display->frame_set - FRAME_SET_ALL]);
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

static void set_order(struct screen *screen, size_t order)
{
	struct page_state *state = screen_page_state(screen);

	state->order = order;
	/* A listing opens around the instruction that was selected. Other pages start again. */
	if (screen->page == PAGE_CODE)
		screen_select(screen, state->selected, 1);
	else
		state->selected = state->key = 0;
	screen_mark_stale(screen, STALE_ROWS);
}

static void change_order(struct screen *screen, int step)
{
	size_t count = 0;

	while (screen_page(screen)->orders[count])
		count++;
	if (count)
		set_order(screen, (screen_page_state(screen)->order + count + step) % count);
	else
		screen_say(screen, "This page has one order");
}

static void invert(struct screen *screen)
{
	if (screen->page != PAGE_FLAME)
		screen_go_to(screen, PAGE_TREE);
	screen->is_inverted = !screen->is_inverted;
	screen->zoom.count = 0;
	table_deinit(&screen->folds);
	screen_page_state(screen)->selected = screen_page_state(screen)->key = 0;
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
	const ptrdiff_t index = screen_page_state(screen)->selected;
	const int page = MAX(1, screen->layout.body_height - 1);

	if (code == PRESS_UP || code == PRESS_PAGE_UP)
		screen_select(screen, index - (code == PRESS_UP ? 1 : page), -1);
	else if (code == PRESS_DOWN || code == PRESS_PAGE_DOWN)
		screen_select(screen, index + (code == PRESS_DOWN ? 1 : page), 1);
	else if (code == PRESS_HOME || code == PRESS_END)
		screen_select(screen, code == PRESS_HOME ? 0 : PTRDIFF_MAX, 1);
	else if (code == 'n' || code == 'N')
		prompt_search_again(screen, code == 'n' ? 1 : -1);
	else
		return false;
	return true;
}

static bool open_prompt(struct screen *screen, int code)
{
	if (code == '/')
		prompt_open(screen, PROMPT_SEARCH);
	else if (code == '\\')
		prompt_open(screen, PROMPT_FILTER);
	else if (code == 's')
		prompt_open(screen, PROMPT_SAVE);
	else
		return false;
	return true;
}

/* A click on a row selects it, and one on a heading sorts by that column. */
static void click_on_table(struct screen *screen, struct key key)
{
	const struct page *page = screen_page(screen);
	const int line = key.y - screen->layout.body;
	const size_t index = screen_page_state(screen)->top + line;

	if (line >= 0 && line < screen->layout.body_height && index < screen->rows.list.count)
		screen_select(screen, index, 1);
	if (key.y != screen->layout.headings || page->draw)
		return;
	for (size_t order = 0; page->orders[order]; order++)
		if (page->orders[order] == draw_column_at(screen, key.x))
			set_order(screen, order);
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
	if (screen->prompt && prompt_press(screen, key.code))
		return;
	if (key.code == PRESS_CLICK)
		key.code = draw_key_at(screen, key.x, key.y);
	key.code = usual_code(key.code);
	if ((page->press && page->press(screen, key)) || move(screen, key.code) ||
	    change_page(screen, key.code) || change_view(screen, key.code) ||
	    change_window(screen, key.code) || open_prompt(screen, key.code))
		return;
	if (key.code == PRESS_CLICK)
		click_on_table(screen, key);
	screen->wants_quit = key.code == 'q';
}
