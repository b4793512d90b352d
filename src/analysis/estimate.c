#include "analysis/estimate.h"

#include <math.h>

#include "base/array.h"

static int compare_values(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

/* The 97.5th percentile of Student's t. Past the table, the series is good to 0.002. */
static double t_quantile(size_t freedom)
{
	static const double table[] = {
		NAN, 12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306
	};
	const double inverse = 1 / (double)freedom;

	if (freedom < COUNT_OF(table))
		return table[freedom];
	return 1.96 + inverse * (2.372 + inverse * (2.823 + inverse * 2.556));
}

/* Tukey and McLaughlin's interval: the variance is that of the values clamped to those kept. */
struct estimate estimate_mean(double *values, size_t count)
{
	const size_t cut = count / 5, kept = count - 2 * cut;
	double sum = 0, squares = 0;

	if (!count)
		return (struct estimate){ NAN, NAN, NAN };
	qsort(values, count, sizeof(*values), compare_values);
	for (size_t i = cut; i < count - cut; i++)
		sum += values[i];

	const double mean = sum / (double)kept;
	const double least = values[cut], most = values[count - cut - 1];
	const double clamped_mean = (sum + (double)cut * (least + most)) / (double)count;

	for (size_t i = 0; i < count; i++)
		squares += pow(fmin(fmax(values[i], least), most) - clamped_mean, 2);

	const double margin = t_quantile(kept - 1) * sqrt(squares / (double)(kept * (kept - 1)));

	return (struct estimate){ mean, mean - margin, mean + margin };
}

static double quantile(const double *sorted, size_t count, double share)
{
	const double position = share * (double)(count - 1);
	const double below = sorted[(size_t)floor(position)],
		     above = sorted[(size_t)ceil(position)];

	return below + (above - below) * (position - floor(position));
}

double estimate_spread(double *values, size_t count)
{
	if (!count)
		return NAN;
	qsort(values, count, sizeof(*values), compare_values);
	return (quantile(values, count, 0.75) - quantile(values, count, 0.25)) /
	       quantile(values, count, 0.5);
}
