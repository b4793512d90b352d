#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "capture/sizing.h"

static void a_small_machine_gets_the_most_for_each_cpu(void **state)
{
	(void)state;
	assert_int_equal(sizing_sample_ring(2, 0), 4 << 20);
	assert_int_equal(sizing_sample_ring(64, 0), 512 << 10);
	assert_int_equal(sizing_sideband_ring(32), 256 << 10);
	assert_int_equal(sizing_rules_per_walker(96), 2048);
	assert_int_equal(sizing_spare_walkers(2, 1, false), 0);
	assert_int_equal(sizing_spare_walkers(2, 2, true), 10);
}

static void a_large_one_stays_within_its_budgets(void **state)
{
	(void)state;
	assert_int_equal(sizing_sample_ring(256, 0), 128 << 10);
	assert_int_equal(sizing_sideband_ring(256), 32 << 10);
	assert_int_equal(sizing_spare_walkers(256, 2, true), 64);
	assert_int_equal(sizing_rules_per_walker(256 + 64), 512);
	assert_int_equal(sizing_sample_ring(4096, 0), 64 << 10);
}

static void a_chosen_buffer_is_rounded_down_to_a_power_of_two(void **state)
{
	(void)state;
	assert_int_equal(sizing_sample_ring(256, 3 << 20), 2 << 20);
	assert_int_equal(sizing_sample_ring(2, 1), 16 << 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_small_machine_gets_the_most_for_each_cpu),
		cmocka_unit_test(a_large_one_stays_within_its_budgets),
		cmocka_unit_test(a_chosen_buffer_is_rounded_down_to_a_power_of_two),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
