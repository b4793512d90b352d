/* Statistics for a few timings, some of which a busy machine has spoilt. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A value and its 95% confidence interval. What is not known is NAN. */
struct estimate {
	double value, low, high;
};

/* The mean without the lowest and the highest fifth. Sorts the values. */
struct estimate estimate_mean(double *values, size_t count);

/* The range of the middle half, as a share of the median. Sorts the values. */
double estimate_spread(double *values, size_t count);

/* Whether the true value could well be zero. */
static inline bool estimate_is_noise(const struct estimate *estimate)
{
	return !(estimate->low > 0 || estimate->high < 0);
}
