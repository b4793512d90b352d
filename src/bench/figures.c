#include "bench/figures.h"

#include <math.h>

#include "base/clock.h"
#include "base/scope.h"

/* What a method costs however few samples it takes. */
struct fixed_cost {
	double cpu, bytes, samples;
};

/* Which value to take from each round. */
struct query {
	const struct experiment *experiment;
	double *values; /* room for one from each round */
	size_t subject;
	enum method method;
	enum figure figure;
	struct fixed_cost fixed;
};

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

static double figure_of(const struct round *round, const struct query *query)
{
	return compute(query->figure, &round->series[query->subject].of[query->method],
		       &query->fixed);
}

static double brief_cpu(const struct round *round, const struct query *query)
{
	return (double)round->brief[query->method].profiler_cpu;
}

static double brief_bytes(const struct round *round, const struct query *query)
{
	return (double)round->brief[query->method].bytes;
}

static double brief_samples(const struct round *round, const struct query *query)
{
	return (double)round->brief[query->method].recorded;
}

static double switch_cost(const struct round *round, const struct query *query)
{
	(void)query;
	return round->switch_cost;
}

static struct estimate over_rounds(double (*value_of)(const struct round *, const struct query *),
				   const struct query *query)
{
	size_t known = 0;

	array_for_each(round, &query->experiment->rounds) {
		query->values[known] = value_of(round, query);
		known += !!isfinite(query->values[known]);
	}
	return estimate_mean(query->values, known);
}

static struct method_figures summarize(struct query query)
{
	const struct subject *subject = &query.experiment->subjects.items[query.subject];
	struct method_figures figures = { 0 };

	query.fixed.cpu = over_rounds(brief_cpu, &query).value;
	query.fixed.bytes = over_rounds(brief_bytes, &query).value;
	query.fixed.samples = over_rounds(brief_samples, &query).value;
	for (query.figure = 0; query.figure < FIGURE_COUNT; query.figure++)
		figures.of[query.figure] = over_rounds(figure_of, &query);
	if (subject->command || subject->load.work == WORK_SWITCH)
		figures.of[FIGURE_STALL] = estimate_mean(NULL, 0);
	array_for_each(round, &query.experiment->rounds) {
		const struct trial *trial = &round->series[query.subject].of[query.method].profiled;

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
	figures->switch_cost = over_rounds(switch_cost, &(struct query){ experiment, values });
	for (size_t i = 0; i < count; i++)
		for (enum method method = 0; method < METHOD_COUNT; method++)
			if (experiment->methods & METHOD_BIT(method))
				figures->subjects[i].of[method] =
					summarize((struct query){ experiment, values, i, method });
	return take_pointer(figures);
}
