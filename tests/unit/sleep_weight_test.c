#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "bpf/sleeps/weight.h"

static void long_sleeps_count_as_they_are_and_short_ones_not_at_all(void **state)
{
	const struct sleep_filter filter = { .minimum = 100, .period = 1000 };
	struct ruler ruler = { 0 };

	(void)state;
	for (int i = 0; i < 1000; i++) {
		assert_int_equal(weigh_sleep(filter, &ruler, 99), 0);
		assert_int_equal(weigh_sleep(filter, &ruler, 1000 + i), 1000 + i);
	}
	assert_int_equal(weigh_sleep((struct sleep_filter){ 100 }, &ruler, 100), 100);
}

/* A round of these sleeps is exactly one period, so a regular ruler would always pick the same. */
static void sampled_sleeps_keep_their_shares_in_any_rhythm(void **state)
{
	const uint64_t lengths[] = { 50, 250, 700 }, rounds = 100000;
	const struct sleep_filter filter = { .period = 1000 };
	struct ruler ruler = { 0 };
	uint64_t weights[3] = { 0 };

	(void)state;
	for (uint64_t i = 0; i < 3 * rounds; i++)
		weights[i % 3] += weigh_sleep(filter, &ruler, lengths[i % 3]);
	for (int i = 0; i < 3; i++)
		assert_in_range(weights[i], (lengths[i] - 5) * rounds, (lengths[i] + 5) * rounds);
	assert_int_equal(weights[0] + weights[1] + weights[2], filter.period * rounds);
}

static void a_sleep_of_nearly_a_period_is_not_undercounted(void **state)
{
	const struct sleep_filter filter = { .period = 1000 };
	struct ruler ruler = { 0 };
	uint64_t weight = 0;

	(void)state;
	for (int i = 0; i < 10000; i++)
		weight += weigh_sleep(filter, &ruler, 999);
	assert_in_range(weight, 999 * 10000 - 1000, 999 * 10000 + 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(long_sleeps_count_as_they_are_and_short_ones_not_at_all),
		cmocka_unit_test(sampled_sleeps_keep_their_shares_in_any_rhythm),
		cmocka_unit_test(a_sleep_of_nearly_a_period_is_not_undercounted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
