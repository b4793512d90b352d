#include "bench/experiment.h"

#include <cpuid.h>
#include <math.h>
#include <string.h>

#include "analysis/estimate.h"
#include "base/scope.h"

#define BRIEF_RUN (10 * NS_PER_MS)
#define MIN_COMMAND_SAMPLES 20
#define MAX_COMMAND_SPREAD 0.25

bool cpu_is_emulated(void)
{
	const uint32_t hypervisor_leaf = 0x40000000;
	uint32_t highest, signature[3];

	__cpuid(hypervisor_leaf, highest, signature[0], signature[1], signature[2]);
	return memcmp(signature, "TCGTCGTCGTCG", sizeof(signature)) == 0;
}

const char *subject_name(const struct subject *subject)
{
	return subject->command ? subject->command[0] : subject->load.name;
}

static int run(const struct experiment *experiment, const struct subject *subject,
	       enum method method, struct trial *trial, struct error *err)
{
	const int status = trial_run(subject, method, &experiment->sampling, trial, err);

	if (*experiment->options->should_stop)
		return error_set(err, -EINTR, "interrupted before %d rounds were whole",
				 MIN_ROUNDS);
	return status;
}

/* Finds the steps that make a load run for `run_time`. */
static int calibrate(const struct experiment *experiment, struct subject *subject,
		     uint64_t run_time, struct error *err)
{
	struct trial trial;

	for (subject->steps = 1000;; subject->steps *= 8) {
		if (run(experiment, subject, METHOD_UNPROFILED, &trial, err))
			return err->code;
		if (trial.timing.cpu >= BRIEF_RUN)
			break;
	}
	subject->steps = ceil((double)subject->steps * (double)run_time / (double)trial.timing.cpu);
	return 0;
}

/* This run also warms the caches. */
static int check_length(const struct experiment *experiment, const struct subject *subject,
			struct error *err)
{
	const uint64_t needed = MAX(MIN_RUN_TIME, MIN_COMMAND_SAMPLES * NS_PER_SECOND /
							  experiment->sampling.frequency);
	struct trial trial;

	if (run(experiment, subject, METHOD_UNPROFILED, &trial, err))
		return err->code;
	if (trial.timing.cpu >= needed)
		return 0;
	return error_set(
		err, -ERANGE,
		"the command is too short to measure: give it %d ms of work on the CPU, or more",
		(int)(needed / NS_PER_MS));
}

static int prepare_subjects(struct experiment *experiment, struct error *err)
{
	const struct experiment_options *options = experiment->options;

	array_for_each(given, &options->subjects) {
		struct subject subject = *given;

		if (subject.command ? check_length(experiment, &subject, err)
				    : calibrate(experiment, &subject, options->run_time, err))
			return err->code;
		if (!array_push(&experiment->subjects, subject))
			return error_no_memory(err);
	}
	load_find("medium", &experiment->brief.load);
	load_find("switches", &experiment->switches.load);
	return calibrate(experiment, &experiment->brief, BRIEF_RUN, err)
		       ?: calibrate(experiment, &experiment->switches, options->run_time, err);
}

static int find_methods(struct experiment *experiment, struct error *err)
{
	const uint32_t required = experiment->options->methods;
	struct subject probe = experiment->brief;
	struct trial trial;

	/* Long enough for a few samples, which tell what event lbrstack takes here. */
	probe.steps *= 1 + 4 * NS_PER_SECOND / experiment->sampling.frequency / BRIEF_RUN;
	if (run(experiment, &probe, METHOD_NO_STACK, &trial, err))
		return err->code;
	experiment->sampling.has_pmu = trial.used_pmu;

	for (enum method method = 0; method < METHOD_COUNT; method++) {
		if (required && !(required & METHOD_BIT(method)))
			continue;
		if (!run(experiment, &experiment->brief, method, &trial, err))
			experiment->methods |= METHOD_BIT(method);
		else if (err->code == -EINTR)
			return err->code;
		else if (required)
			return error_set(err, err->code, "cannot measure %s: %s",
					 method_name(method), err->message);
		else
			experiment->obstacles[method] = *err;
	}
	return 0;
}

static size_t shuffle_methods(uint32_t methods, enum method order[METHOD_COUNT])
{
	size_t count = 0;

	for (enum method method = 0; method < METHOD_COUNT; method++) {
		if (!(methods & METHOD_BIT(method)))
			continue;

		const size_t place = (size_t)random() % (count + 1);

		order[count] = method;
		order[count++] = order[place];
		order[place] = method;
	}
	return count;
}

static int observe(const struct experiment *experiment, const struct subject *subject,
		   uint32_t rounds, struct series *series, struct error *err)
{
	enum method order[METHOD_COUNT];
	const size_t count = shuffle_methods(experiment->methods, order);
	struct trial plain;

	if (run(experiment, subject, METHOD_UNPROFILED, &plain, err))
		return err->code;
	for (size_t i = 0; i < count; i++) {
		struct observation *observation = &series->of[order[i]];

		experiment->options->progress(experiment->rounds.count + 1, rounds,
					      subject_name(subject), method_name(order[i]));
		observation->before = plain.timing;
		if (run(experiment, subject, order[i], &observation->profiled, err) ||
		    run(experiment, subject, METHOD_UNPROFILED, &plain, err))
			return err->code;
		observation->after = plain.timing;
	}
	return 0;
}

/* With hardly any samples, all that differs is the kernel's saving and restoring of the LBR. */
static int measure_switch_cost(const struct experiment *experiment, double *cost, struct error *err)
{
	struct experiment sparse = *experiment;
	struct trial before, with_lbr, after;

	sparse.sampling.frequency = 10;
	if (run(&sparse, &experiment->switches, METHOD_NO_STACK, &before, err) ||
	    run(&sparse, &experiment->switches, METHOD_LBR, &with_lbr, err) ||
	    run(&sparse, &experiment->switches, METHOD_NO_STACK, &after, err))
		return err->code;
	*cost = ((double)with_lbr.timing.cpu - (double)(before.timing.cpu + after.timing.cpu) / 2) /
		(double)with_lbr.timing.switches;
	return 0;
}

static int add_round(struct experiment *experiment, uint32_t rounds, struct error *err)
{
	AUTO_FREE struct series *series = calloc(experiment->subjects.count, sizeof(*series));
	struct round round = { .switch_cost = NAN };

	if (!series || !array_reserve(&experiment->rounds, 1))
		return error_no_memory(err);
	for (size_t i = 0; i < experiment->subjects.count; i++)
		if (observe(experiment, &experiment->subjects.items[i], rounds, &series[i], err))
			return err->code;
	for (enum method method = 0; method < METHOD_COUNT; method++)
		if ((experiment->methods & METHOD_BIT(method)) &&
		    run(experiment, &experiment->brief, method, &round.brief[method], err))
			return err->code;
	if ((experiment->methods & METHOD_BIT(METHOD_LBR)) &&
	    measure_switch_cost(experiment, &round.switch_cost, err))
		return err->code;
	round.series = take_pointer(series);
	experiment->rounds.items[experiment->rounds.count++] = round;
	return 0;
}

/* Noise in a built-in load is the machine's, and only widens the intervals. */
static int check_noise(const struct experiment *experiment, struct error *err)
{
	AUTO_ARRAY ARRAY(double) times = { 0 };

	if (!experiment->subjects.items[0].command)
		return 0;
	array_for_each(round, &experiment->rounds) {
		for (enum method method = 0; method < METHOD_COUNT; method++) {
			const struct observation *seen = &round->series[0].of[method];

			if (seen->after.end &&
			    !(array_push(&times, seen->before.end - seen->before.start) &&
			      array_push(&times, seen->after.end - seen->after.start)))
				return error_no_memory(err);
		}
	}

	const double spread = estimate_spread(times.items, times.count);

	if (times.count < 2 * MIN_ROUNDS || spread <= MAX_COMMAND_SPREAD)
		return 0;
	return error_set(
		err, -ERANGE,
		"the command is too noisy to measure: unprofiled, its time varies by %.0f%%; give it fixed work on a quiet machine",
		100 * spread);
}

int experiment_run(struct experiment *experiment, const struct experiment_options *options,
		   struct error *err)
{
	const uint64_t deadline = clock_now() + options->duration;
	uint32_t rounds = options->rounds ?: MIN_ROUNDS;

	*experiment = (struct experiment){ options, .sampling.frequency = options->frequency };
	srandom(deadline);
	if (prepare_subjects(experiment, err) || find_methods(experiment, err))
		return err->code;

	const uint64_t start = clock_now();

	while (experiment->rounds.count < rounds) {
		if (add_round(experiment, rounds, err))
			return err->code == -EINTR && experiment->rounds.count >= MIN_ROUNDS
				       ? 0
				       : err->code;
		if (check_noise(experiment, err))
			return err->code;

		const uint64_t round_time = (clock_now() - start) / experiment->rounds.count;

		if (!options->rounds && deadline > start)
			rounds = MAX(MIN_ROUNDS, (deadline - start + round_time / 2) / round_time);
	}
	return 0;
}

void experiment_deinit(struct experiment *experiment)
{
	array_for_each(round, &experiment->rounds)
		free(round->series);
	array_deinit(&experiment->rounds);
	array_deinit(&experiment->subjects);
}
