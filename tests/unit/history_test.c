#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "scripted_session.h"
#include "session/history.h"
#include "session/session_state.h"

static struct error err;
static struct history history;

static int set_up(void **state)
{
	history_init(&history, scripted_session_new(), NULL);
	*state = &history;
	return 0;
}

static int tear_down(void **state)
{
	history_deinit(*state);
	session_free(history.session);
	return 0;
}

static uint64_t cut(void)
{
	uint64_t time;

	assert_int_equal(history_cut(&history, &time, &err), 0);
	return time;
}

static void arrive(const char *stack, unsigned count)
{
	scripted_session_add(history.session, 7, stack, count);
	assert_int_equal(history_read(&history, 0, &err), 1);
}

static const char *leaf_name(const struct profile_entry *entry)
{
	const struct catalog *catalog = session_catalog(history.session);
	const struct naming *naming =
		catalog_naming(catalog, catalog_frame(catalog, entry->stack)->location);
	const uint32_t function = catalog->lines.items[naming->first_line].function;

	return catalog_string(catalog, catalog_function(catalog, function)->name);
}

/* NULL counts every leaf. */
static uint64_t samples_in(struct span span, const char *leaf)
{
	uint64_t samples = 0;

	history_select(&history, span);
	table_for_each(struct profile_entry, entry, &history.profile.entries) {
		assert_int_equal(entry->period, entry->samples * 1000);
		assert_false(entry->period_varies);
		if (!leaf || strcmp(leaf_name(entry), leaf) == 0)
			samples += entry->samples;
	}
	return samples;
}

static void spans_that_touch_share_nothing_and_miss_nothing(void **state)
{
	const uint64_t first = cut();

	(void)state;
	arrive("app;main;a", 3);

	const uint64_t second = cut();

	arrive("app;main;a", 5);
	arrive("app;main;b", 7);

	const uint64_t third = cut();

	arrive("app;main;b", 100);
	assert_int_equal(samples_in((struct span){ first, second }, NULL), 3);
	assert_int_equal(samples_in((struct span){ second, third }, "a"), 5);
	assert_int_equal(samples_in((struct span){ first, third }, NULL), 15);
	assert_int_equal(history_run(&history).end_time - history_run(&history).start_time,
			 third - first);
}

static void a_spared_span_outlives_newer_samples(void **state)
{
	const uint64_t first = cut();

	(void)state;
	arrive("app;spared", 2);

	const struct span spared = { first, cut() };

	arrive("app;forgotten", 4);

	const uint64_t oldest = cut();

	arrive("app;recent", 8);
	assert_int_equal(history_forget(&history, oldest, spared, &err), 0);
	assert_int_equal(samples_in(SPAN_OF_ALL, NULL), 10);
	assert_int_equal(history.whole_since, oldest);
}

static void a_crowd_of_samples_is_counted_exactly_in_little_memory(void **state)
{
	(void)state;
	arrive("app;a", 400000);

	const uint64_t middle = cut();

	arrive("app;a", 300000);
	arrive("app;b", 1);
	assert_in_range(history.moments.count, 3, 270000);
	assert_int_equal(samples_in((struct span){ 0, middle }, NULL), 400000);
	assert_int_equal(samples_in((struct span){ middle, cut() }, "a"), 300000);
}

static void the_catalog_stays_small_while_every_stack_is_new(void **state)
{
	uint64_t previous = 0;

	(void)state;
	for (int round = 0; round < 40; round++) {
		const uint64_t start = cut();
		char stack[64];

		for (int i = 0; i < 1000; i++) {
			snprintf(stack, sizeof(stack), "app;main;f%d_%d", round, i);
			arrive(stack, 1);
		}
		arrive("app;main;steady", 1);
		assert_int_equal(history_forget(&history, previous, (struct span){ 0 }, &err), 0);
		assert_int_equal(samples_in(SPAN_OF_ALL, NULL), round ? 2002 : 1001);
		assert_int_equal(samples_in(SPAN_OF_ALL, "steady"), round ? 2 : 1);
		assert_in_range(session_catalog(history.session)->frames.count, 1000, 12000);
		previous = start;
	}
	assert_in_range(scripted_session_renewals(history.session), 2, 8);
}

#define HISTORY_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		HISTORY_TEST(spans_that_touch_share_nothing_and_miss_nothing),
		HISTORY_TEST(a_spared_span_outlives_newer_samples),
		HISTORY_TEST(a_crowd_of_samples_is_counted_exactly_in_little_memory),
		HISTORY_TEST(the_catalog_stays_small_while_every_stack_is_new),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
