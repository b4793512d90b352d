#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>

#include "analysis/estimate.h"
#include "base/array.h"

static void few_values_get_the_plain_t_interval(void **state)
{
	double values[] = { 6, 2, 4 };
	const struct estimate mean = estimate_mean(values, COUNT_OF(values));

	(void)state;
	assert_float_equal(mean.value, 4, 1e-6);
	assert_float_equal(mean.high - mean.value, 4.303 * 2 / sqrt(3), 1e-3);
	assert_true(estimate_is_noise(&mean));
}

static void an_outlier_moves_nothing(void **state)
{
	double values[] = { 5.0, 5.1, 900, 4.9, 4.8 };
	const struct estimate mean = estimate_mean(values, COUNT_OF(values));

	(void)state;
	assert_float_equal(mean.value, 5, 1e-6);
	assert_true(mean.low > 4.5 && mean.high < 5.5);
	assert_false(estimate_is_noise(&mean));
	assert_float_equal(estimate_spread(values, COUNT_OF(values)), 0.04, 1e-6);
}

static void one_value_has_no_interval(void **state)
{
	const struct estimate mean = estimate_mean((double[]){ 3 }, 1);

	(void)state;
	assert_true(mean.value == 3 && isnan(mean.low) && estimate_is_noise(&mean));
	assert_true(isnan(estimate_mean(NULL, 0).value));
}

static double normal(unsigned short seed[3])
{
	const double radius = sqrt(-2 * log(1 - erand48(seed)));

	return radius * cos(2 * M_PI * erand48(seed));
}

static void intervals_hold_the_truth_19_times_in_20(void **state)
{
	static const size_t counts[] = { 3, 5, 8, 11, 40 };
	unsigned short seed[3] = { 1 };
	double values[40];

	(void)state;
	for (size_t i = 0; i < COUNT_OF(counts); i++) {
		int held = 0;

		for (int experiment = 0; experiment < 10000; experiment++) {
			for (size_t j = 0; j < counts[i]; j++)
				values[j] = normal(seed);

			const struct estimate mean = estimate_mean(values, counts[i]);

			held += estimate_is_noise(&mean);
		}
		assert_in_range(held, 9300, 9700);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(few_values_get_the_plain_t_interval),
		cmocka_unit_test(an_outlier_moves_nothing),
		cmocka_unit_test(one_value_has_no_interval),
		cmocka_unit_test(intervals_hold_the_truth_19_times_in_20),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
