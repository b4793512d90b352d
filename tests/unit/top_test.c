#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <locale.h>

#include "base/clock.h"
#include "base/log.h"
#include "scripted_session.h"
#include "tui/draw.h"
#include "tui/keys.h"

static struct error err;
static struct session *session;
static struct feed feed;
static struct journal journal;
static struct screen screen;
static struct canvas canvas;
static int width, height;
static char text[1 << 16]; /* the canvas, with each run of spaces as one */

static void draw(void)
{
	char *end = text;

	assert_int_equal(screen_update(&screen, &err), 0);
	assert_true(canvas_clear(&canvas, width, height));
	draw_screen(&screen, &canvas);
	for (int y = 0; y < height; y++) {
		for (int x = 0; x < width; x++) {
			const wchar_t character = canvas_cell(&canvas, x, y)->character;

			assert_true(!character || wcwidth(character) > 0);
			if (character && (character != ' ' || end == text || end[-1] != ' '))
				end += wcrtomb(end, character, &(mbstate_t){ 0 });
		}
		*end++ = '\n';
	}
	*end = '\0';
}

static void resize(int new_width, int new_height)
{
	screen_resize(&screen, width = new_width, height = new_height);
	draw();
}

static void press(int code)
{
	keys_press(&screen, (struct key){ code });
	draw();
}

static void type(const char *keys)
{
	while (*keys)
		press(*keys++);
}

static void click(int x, int y)
{
	keys_press(&screen, (struct key){ PRESS_CLICK, x, y });
	draw();
}

static void tick(void)
{
	feed.next_update = 0;
	assert_int_equal(feed_read(&feed, 0, &err), 1);
	screen_mark_stale(&screen, STALE_VIEW);
	draw();
}

#define assert_shown(part) \
	(strstr(text, part) ? (void)0 : _assert_string_equal(text, part, __FILE__, __LINE__))
#define assert_hidden(part) assert_null(strstr(text, part))
#define assert_selected(wanted) assert_string_equal(screen_selection(&screen)->name, wanted)

static int set_up(void **state)
{
	const struct feed_options options = { .view.display.groups = GROUP_COMM,
					      .is_live = true,
					      .interval = NS_PER_SECOND };

	(void)state;
	session = scripted_session_new();
	assert_int_equal(journal_open(&journal, &err), 0);
	assert_int_equal(feed_init(&feed, session, &options, &err), 0);
	screen_init(&screen, &feed, &journal);
	canvas.is_unicode = false;
	resize(90, 24);
	scripted_session_add(session, 10, "web;main;parse;lex", 40);
	scripted_session_add(session, 10, "web;main;parse", 10);
	scripted_session_add(session, 10, "web;main;render;lex", 5);
	scripted_session_add(session, 10, "web;main;render;blit;write_[k]", 25);
	scripted_session_add(session, 20, "db;main;walk;walk;walk;Sort", 19);
	scripted_session_add(session, 20, "db;main;rare;needle", 1);
	tick();
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	screen_deinit(&screen);
	feed_deinit(&feed);
	journal_close(&journal);
	session_free(session);
	canvas_deinit(&canvas);
	return 0;
}

static void the_header_says_how_far_to_trust_it(void **state)
{
	(void)state;
	assert_shown("Samples 100 Lost 0 Own CPU");
	assert_shown("Complete[||||100.0%] lbr[ off] fp[ 0.0%] cfi[||||100.0%] stitch[ off]");
	resize(50, 24);
	assert_shown("Complete 100.0% lbr off fp 0.0% cfi 100.0%");
	resize(60, 6);
	assert_shown("Samples 100 Complete 100.0% Lost 0");
}

static void functions_sort_by_each_column(void **state)
{
	(void)state;
	assert_shown("45.00% 45.00% 45 app lex \n 25.00% 25.00% 25 [kernel] write");
	press('>');
	assert_selected("main");
	assert_shown("0.00% 19.00% 19 app walk");
	press(PRESS_F(6));
	assert_selected("blit");
	press('>');
	assert_selected("write");
	type("<<<");
	assert_selected("lex");
}

static void the_selection_follows_its_function_once_it_has_moved(void **state)
{
	(void)state;
	scripted_session_add(session, 10, "web;main;newcomer", 1000);
	tick();
	assert_selected("newcomer");
	press(PRESS_DOWN);
	scripted_session_add(session, 10, "web;main;parse", 2000);
	tick();
	assert_selected("lex");
}

static void calls_lead_on_and_back(void **state)
{
	(void)state;
	press(PRESS_ENTER);
	assert_shown("Callers \n 40.00% 40 app parse \n 5.00% 5 app render \n Function \n");
	press(PRESS_UP);
	press(PRESS_ENTER);
	assert_selected("render");
	assert_shown("Callees \n 25.00% 25 app blit \n 5.00% 5 app lex");
	press(PRESS_BACKSPACE);
	assert_selected("lex");
	press(PRESS_LEFT);
	assert_int_equal(screen.page, PAGE_FUNCTIONS);
}

static void the_tree_folds_inverts_and_opens_for_a_search(void **state)
{
	(void)state;
	press('t');
	assert_shown("- web \n");
	assert_shown("| | + rare");
	press(PRESS_LEFT);
	assert_hidden("parse");
	press('+');
	assert_shown("parse");
	type("/NEED\n");
	assert_selected("needle");
	press(PRESS_LEFT);
	assert_selected("rare");
	press(PRESS_ESCAPE);
	assert_hidden("needle");
	press('*');
	assert_shown("needle");
	press('*');
	assert_hidden("main");
	type("*I");
	assert_shown("45.00% 45 app - lex \n 40.00% 40 app | - parse");
}

static void boxes_are_as_wide_as_their_weight(void **state)
{
	(void)state;
	resize(100, 24);
	press('4');
	assert_int_equal(canvas_cell(&canvas, 20, screen.layout.body + 1)->character, '|');
	assert_int_equal(canvas_cell(&canvas, 70, screen.layout.body + 3)->character, '|');
	click(70, screen.layout.body + 3);
	assert_selected("render");
	press(PRESS_LEFT);
	assert_selected("parse");
	press(PRESS_ENTER);
	assert_hidden("render");
	press(PRESS_DOWN);
	assert_shown("40.00% (40) lex");
	assert_int_equal(canvas_cell(&canvas, 79, screen.layout.body + 4)->style, STYLE_SELECTED);
	assert_int_equal(canvas_cell(&canvas, 80, screen.layout.body + 4)->style, STYLE_PLAIN);
	press(PRESS_BACKSPACE);
	assert_shown("render");
	assert_hidden("walk");
	press(PRESS_BACKSPACE);
	assert_shown("walk");
}

static void a_zoom_backs_out_when_its_box_has_gone(void **state)
{
	(void)state;
	type("4jjj\nr");
	scripted_session_add(session, 10, "web;main;other", 5);
	tick();
	assert_shown("|main \n|other");
}

static void filters_and_focus_narrow_and_escape_widens(void **state)
{
	(void)state;
	type("\\sor\n");
	assert_shown("19.00% 19.00% 19 app Sort");
	assert_hidden("lex");
	press(PRESS_ESCAPE);
	type("/render\nf");
	assert_shown("Samples 30 ");
	press(PRESS_ESCAPE);
	press(PRESS_ESCAPE);
	type("3\\sORT\n");
	assert_shown("Samples 19 ");
	press(PRESS_ESCAPE);
	type("5j\n");
	assert_shown("Process 20");
	assert_shown("95.00% 95.00% 19 app Sort");
	press(PRESS_ESCAPE);
	type("KK");
	assert_shown("Samples 25 ");
}

static void a_focus_takes_a_name_to_the_letter(void **state)
{
	(void)state;
	scripted_session_add(session, 30, "calc;main;operator*", 300);
	scripted_session_add(session, 30, "calc;main;operator+", 200);
	tick();
	press('f');
	assert_shown("Samples 300 ");
}

static void a_click_on_a_heading_sorts(void **state)
{
	(void)state;
	click(12, screen.layout.headings);
	assert_selected("main");
	click(60, screen.layout.headings);
	assert_selected("blit");
	click(30, screen.layout.headings);
	assert_selected("write");
	click(3, screen.layout.headings);
	assert_selected("lex");
}

static void a_pause_loses_nothing_and_a_reset_forgets_all(void **state)
{
	(void)state;
	press(' ');
	scripted_session_add(session, 10, "web;main;later", 50);
	tick();
	assert_shown("PAUSED");
	assert_shown("Samples 100 ");
	press(PRESS_F(7));
	assert_shown("Samples 150 ");
	scripted_session_add(session, 10, "web;main;pending", 9);
	assert_int_equal(history_read(&feed.history, 0, &err), 1);
	press('r');
	assert_shown("No samples");
	scripted_session_add(session, 10, "web;main;later", 1);
	tick();
	assert_shown("Samples 1 ");
}

static void names_stay_text(void **state)
{
	(void)state;
	/* NOLINTNEXTLINE(misc-misleading-bidirectional): that is the test. */
	scripted_session_add(session, 30, "x;<b>\x1b[2J\n\xff\xe2\x80\xae\xe6\x97\xa5!", 500);
	tick();
	assert_shown("<b>\\x1b[2J\\x0a\\xff\\xe2\\x80\\xae\\xe6\\x97\\xa5!");
	canvas.is_unicode = true;
	draw();
	assert_shown("\\xae\xe6\x97\xa5!");
	for (int narrow = 1; narrow < 70; narrow++)
		resize(narrow, 20);
}

static void the_log_holds_the_output_and_the_notices(void **state)
{
	static const char output[] = "one\r\n\x1b[2Jtwo\nunfinis";

	(void)state;
	assert_int_equal(write(journal.writer, output, strlen(output)), strlen(output));
	journal_read(&journal);
	log_notice("a notice");
	draw();
	assert_shown("a notice");
	click(60, screen.layout.tabs);
	assert_shown("command one \n command \\x1b[2Jtwo \n lbrstack a notice \n command unfinis");
	click(75, height - 1);
	assert_true(screen.wants_quit);
}

static void any_keys_at_any_size_are_safe(void **state)
{
	static const char keys[] = "1234567\t\n\n\n\x1b\x1b/\\nNfIt><p wKigeoH+-*acjjjkhlex\x15";
	unsigned seed = 1;

	(void)state;
	for (int i = 0; i < 20000; i++) {
		const int special = PRESS_UP + rand_r(&seed) % (PRESS_CLICK - PRESS_UP);

		if (i % 50 == 0) {
			canvas.is_unicode = rand_r(&seed) % 2;
			resize(rand_r(&seed) % 120, rand_r(&seed) % 30);
			scripted_session_add(session, 10 + i % 3, "web;main;parse;lex", i % 7);
			scripted_session_add(session, 20, "db;main;walk;walk;io_[k]", i % 4);
			tick();
		}
		if (i % 1000 == 999)
			press('r');
		if (i % 13 == 0 && screen.prompt != PROMPT_SAVE)
			click(rand_r(&seed) % 130, rand_r(&seed) % 31);
		if (screen.prompt == PROMPT_SAVE)
			press(PRESS_ESCAPE);
		press(i % 3 ? keys[rand_r(&seed) % strlen(keys)] : special);
		assert_true(!screen.rows.list.count ||
			    screen.pages[screen.page].selected < screen.rows.list.count);
	}
}

#define TOP_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TOP_TEST(the_header_says_how_far_to_trust_it),
		TOP_TEST(functions_sort_by_each_column),
		TOP_TEST(the_selection_follows_its_function_once_it_has_moved),
		TOP_TEST(calls_lead_on_and_back),
		TOP_TEST(the_tree_folds_inverts_and_opens_for_a_search),
		TOP_TEST(boxes_are_as_wide_as_their_weight),
		TOP_TEST(a_zoom_backs_out_when_its_box_has_gone),
		TOP_TEST(filters_and_focus_narrow_and_escape_widens),
		TOP_TEST(a_focus_takes_a_name_to_the_letter),
		TOP_TEST(a_click_on_a_heading_sorts),
		TOP_TEST(a_pause_loses_nothing_and_a_reset_forgets_all),
		TOP_TEST(names_stay_text),
		TOP_TEST(the_log_holds_the_output_and_the_notices),
		TOP_TEST(any_keys_at_any_size_are_safe),
	};

	if (!setlocale(LC_CTYPE, "C.UTF-8"))
		return EXIT_FAILURE;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
