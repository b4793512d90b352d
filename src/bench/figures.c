#include "bench/figures.h"

#include <math.h>

#include "base/clock.h"
#include "base/scope.h"

/* What a method costs however few samples it takes. */
struct fixed_cost {
	double cpu, bytes, samples;
};

/* Estimates the mean of an expression of `round`, which ranges over the experiment's rounds. */
#define OVER_ROUNDS(experiment, values, expression)                                   \
	({                                                                            \
		size_t known = 0;                                                     \
		for (size_t nth = 0; nth < (experiment)->rounds.count; nth++) {       \
			const struct round *round = &(experiment)->rounds.items[nth]; \
			(values)[known] = (expression);                               \
			known += !!isfinite((values)[known]);                         \
		}                                                                     \
		estimate_mean(values, known);                                         \
	})

static double wall_time(const struct timing *timing)
{
	return (double)(timing->end - timing->start);
}

static double excess(uint64_t before, uint64_t profiled, uint64_t after)
{
	return (double)profiled - (double)(before + after) / 2;
}

static double compute(enum figure figure, const struct observation *seen,
		      const struct fixed_cost *fixed)
{
	const struct trial *trial = &seen->profiled;
	const struct timing *before = &seen->before, *during = &trial->timing,
			    *after = &seen->after;
	/* A lost sample has cost the target as much as any other. */
	const double taken = (double)(trial->samples + trial->lost);
	const double further = fmax((double)trial->recorded - fixed->samples, 0);

	switch (figure) {
	case FIGURE_SLOWDOWN:
		return 100 * (2 * wall_time(during) / (wall_time(before) + wall_time(after)) - 1);
	case FIGURE_TARGET:
		return excess(before->cpu, during->cpu, after->cpu) / taken / NS_PER_US;
	case FIGURE_STALL:
		return excess(before->stall, during->stall, after->stall) / taken / NS_PER_US;
	case FIGURE_PROFILER:
		return ((double)trial->profiler_cpu - fixed->cpu) / further / NS_PER_US;
	case FIGURE_BYTES:
		return ((double)trial->bytes - fixed->bytes) / further;
	default:
		return compute(FIGURE_TARGET, seen, fixed) + compute(FIGURE_PROFILER, seen, fixed);
	}
}

static struct method_figures summarize(const struct experiment *experiment, size_t index,
				       enum method method, double *values)
{
	const struct subject *subject = &experiment->subjects.items[index];
	const struct fixed_cost fixed = {
		OVER_ROUNDS(experiment, values, round->brief[method].profiler_cpu).value,
		OVER_ROUNDS(experiment, values, round->brief[method].bytes).value,
		OVER_ROUNDS(experiment, values, round->brief[method].recorded).value,
	};
	struct method_figures figures = { 0 };

	for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
		figures.of[figure] =
			OVER_ROUNDS(experiment, values,
				    compute(figure, &round->series[index].of[method], &fixed));
	if (subject->command || subject->load.work == WORK_SWITCH)
		figures.of[FIGURE_STALL] = estimate_mean(NULL, 0);
	array_for_each(round, &experiment->rounds) {
		const struct trial *trial = &round->series[index].of[method].profiled;

		figures.samples += trial->samples;
		figures.complete += trial->complete;
		figures.lost += trial->lost;
	}
	return figures;
}

struct figures *figures_new(const struct experiment *experiment)
{
	const size_t count = experiment->subjects.count;
	AUTO_FREE struct figures *figures =
		calloc(1, sizeof(*figures) + count * sizeof(figures->subjects[0]));
	AUTO_FREE double *values = calloc(experiment->rounds.count, sizeof(*values));

	if (!figures || !values)
		return NULL;
	figures->switch_cost = OVER_ROUNDS(experiment, values, round->switch_cost);
	for (size_t i = 0; i < count; i++)
		for (enum method method = 0; method < METHOD_COUNT; method++)
			if (experiment->methods & METHOD_BIT(method))
				figures->subjects[i].of[method] =
					summarize(experiment, i, method, values);
	return take_pointer(figures);
}
