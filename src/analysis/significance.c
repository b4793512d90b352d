/*
 * Each change gets a score: its size in standard deviations of noise. Noise has two parts. Samples
 * fall at random, which one run a side is enough to work out. Runs also differ from each other,
 * which shows only in several.
 */
#include "analysis/significance.h"

#include <math.h>

#include "analysis/view_builder.h"
#include "base/scope.h"

#define FALSE_ALARM_RATE 0.01
/* With fewer samples than this, a function is too small to stand out, or to show a spread. */
#define FEWEST_SAMPLES 10
/* The kernel serves everyone's interrupts on the target's time, and those come in bursts. */
#define LEAST_KERNEL_CHANGE 0.01
/* One mishap, such as a cold cache, puts a clump of samples in one place, though a small one. */
#define CLUMP_SAMPLES 50
#define LARGEST_CLUMP_CHANGE 0.005

/* What one side's samples say of a function's self or total weight. */
struct evidence {
	double squares;	     /* of the samples' weights */
	double in_run;	     /* the weight in the run that is being added up */
	double run_squares;  /* of each run's weight */
	double run_products; /* of each run's weight and that run's whole */
};

struct subject {
	struct evidence measures[MEASURE_COUNT][SIDE_COUNT];
};

/* The root's label, 0, stands for the whole in `subjects`. */
struct judge {
	struct diff *diff;
	struct subject *subjects;
};

struct trial {
	struct measure *measure;
	double samples;			     /* as many of equal weight as would tell as much */
	double difference, least_difference; /* with 1 for the whole */
	double sampling_score, sampling_variance;
	double run_variance; /* of the difference, going by the spread between runs */
};

static void end_run(const struct judge *judge, enum side side)
{
	const double whole = judge->subjects[0].measures[TOTAL][side].in_run;

	for (size_t label = 0; label < judge->diff->changes.count; label++) {
		for (int measure = 0; measure < MEASURE_COUNT; measure++) {
			struct evidence *evidence = &judge->subjects[label].measures[measure][side];

			evidence->run_squares += evidence->in_run * evidence->in_run;
			evidence->run_products += evidence->in_run * whole;
			evidence->in_run = 0;
		}
	}
}

static void add_evidence(struct evidence *evidence, double weight, double squares)
{
	evidence->in_run += weight;
	evidence->squares += squares;
}

static bool add_stack(const struct judge *judge, enum side side, const struct view_stack *stack,
		      const uint32_t *labels)
{
	const struct view *view = judge->diff->sides[side];
	const double weight = (double)stack->weight;
	const double squares =
		view->unit == WEIGHT_IN_SAMPLES ? weight : view_entry(view, stack)->period_squares;
	struct subject *subjects = judge->subjects;
	uint32_t leaf;

	if (!view_visit(view, stack, &leaf))
		return false;

	const struct view_node *node = view_node(view, leaf);

	if (view_label(view, node->label)->kind == LABEL_STATE)
		node = view_node(view, node->parent);
	add_evidence(&subjects[labels[node->label]].measures[SELF][side], weight, squares);
	for (; node->label; node = view_node(view, node->parent))
		if (node->is_outermost)
			add_evidence(&subjects[labels[node->label]].measures[TOTAL][side], weight,
				     squares);
	add_evidence(&subjects[0].measures[TOTAL][side], weight, squares);
	return true;
}

/* Files are read in turn, so the stacks of each lie together. */
static bool gather_evidence(const struct judge *judge, enum side side, const uint32_t *labels)
{
	const struct view *view = judge->diff->sides[side];
	uint32_t run = 0;

	array_for_each(stack, &view->stacks) {
		if (view_entry(view, stack)->input != run)
			end_run(judge, side);
		run = view_entry(view, stack)->input;
		if (!add_stack(judge, side, stack, labels))
			return false;
	}
	end_run(judge, side);
	return true;
}

/* The weight of a typical sample. A few long sleeps tell less than many short ones. */
static double grain_of(double squares, double weight)
{
	return weight > 0 && squares > 0 ? squares / weight : 0;
}

static double side_grain(const struct judge *judge, enum side side, const struct measure *measure,
			 const struct evidence *evidence)
{
	const double whole = (double)judge->diff->sides[side]->total;
	const double weight = (double)measure->weights[side], share = weight / whole;
	const double all_squares = judge->subjects[0].measures[TOTAL][side].squares;
	const double inside = grain_of(evidence->squares, weight) ?: grain_of(all_squares, whole);
	const double outside = grain_of(all_squares - evidence->squares, whole - weight) ?: inside;

	/* A share also moves with the noise in all the rest. */
	return judge->diff->is_absolute ? inside : (1 - share) * inside + share * outside;
}

/* Twice the log of how much likelier the counts are with a rate each than with one for both. */
static double deviance(const double counts[SIDE_COUNT], const double exposures[SIDE_COUNT])
{
	const double sum = counts[BEFORE] + counts[AFTER];
	double result = 0;

	for (int side = 0; side < SIDE_COUNT; side++) {
		const double expected =
			sum * exposures[side] / (exposures[BEFORE] + exposures[AFTER]);
		/* Yates's correction: counts move in whole steps. */
		const double excess = fmax(fabs(counts[side] - expected) - 0.5, 0);
		const double count = expected + copysign(excess, counts[side] - expected);

		result += count > 0 ? 2 * count * log(count / expected) : 0;
	}
	return fmax(result, 0);
}

static void weigh_sampling_noise(const struct judge *judge, struct trial *trial,
				 const struct evidence evidence[SIDE_COUNT])
{
	const struct diff *diff = judge->diff;
	double grains[SIDE_COUNT], inside[SIDE_COUNT], outside[SIDE_COUNT], exposures[SIDE_COUNT];

	for (int side = 0; side < SIDE_COUNT; side++)
		grains[side] = side_grain(judge, side, trial->measure, &evidence[side]);
	/* A rare long sleep on one side could as well have fallen on the other. */
	if (diff->sides[BEFORE]->unit == diff->sides[AFTER]->unit)
		grains[BEFORE] = grains[AFTER] = fmax(grains[BEFORE], grains[AFTER]);
	for (int side = 0; side < SIDE_COUNT; side++) {
		inside[side] = (double)trial->measure->weights[side] / grains[side];
		exposures[side] = diff->wholes[side] / grains[side];
		outside[side] = diff->is_absolute ? 0 : exposures[side] - inside[side];
	}
	trial->samples = inside[BEFORE] + inside[AFTER];
	trial->least_difference = fmin(LARGEST_CLUMP_CHANGE,
				       CLUMP_SAMPLES / fmin(exposures[BEFORE], exposures[AFTER]));

	const double rate = trial->samples / (exposures[BEFORE] + exposures[AFTER]);

	trial->sampling_score = sqrt(deviance(inside, exposures) + deviance(outside, exposures));
	trial->sampling_variance = rate * (diff->is_absolute ? 1 : 1 - rate) *
				   (1 / exposures[BEFORE] + 1 / exposures[AFTER]);
}

static double degrees_of_freedom(const struct diff *diff)
{
	return diff->run_counts[BEFORE] + diff->run_counts[AFTER] - 2.0;
}

/* The sum of squares by which a side's runs differ from their mean, with 1 for a run's whole. */
static double scatter(const struct judge *judge, enum side side, const struct measure *measure,
		      const struct evidence *evidence)
{
	const struct diff *diff = judge->diff;
	const double runs = diff->run_counts[side], weight = (double)measure->weights[side];
	const double share = weight / diff->wholes[side];
	const double whole_squares = judge->subjects[0].measures[TOTAL][side].run_squares;
	const double squares = diff->is_absolute ? evidence->run_squares - weight * weight / runs
						 : evidence->run_squares -
							   2 * share * evidence->run_products +
							   share * share * whole_squares;

	return fmax(squares, 0) / pow(diff->wholes[side] / runs, 2);
}

static struct trial start_trial(const struct judge *judge, struct measure *measure,
				const struct evidence evidence[SIDE_COUNT])
{
	const struct diff *diff = judge->diff;
	struct trial trial = { measure, .difference = diff_points(diff, measure->weights) / 100 };

	weigh_sampling_noise(judge, &trial, evidence);
	if (degrees_of_freedom(diff) > 0)
		trial.run_variance =
			(scatter(judge, BEFORE, measure, &evidence[BEFORE]) +
			 scatter(judge, AFTER, measure, &evidence[AFTER])) /
			degrees_of_freedom(diff) *
			(1.0 / diff->run_counts[BEFORE] + 1.0 / diff->run_counts[AFTER]);
	return trial;
}

static double dispersion_of(const struct trial *trial)
{
	return trial->run_variance / trial->sampling_variance;
}

static int compare_dispersions(const void *a, const void *b)
{
	return COMPARE(dispersion_of(a), dispersion_of(b));
}

/*
 * A few runs may agree on one function by chance, so each is taken to vary at least as much as the
 * typical function does: `dispersion` times more than sampling explains. The part of the variance
 * that only those few runs tell is itself uncertain, which Student's t allows for.
 */
static double score_against_runs(const struct trial *trial, double dispersion, double freedom)
{
	const double variance = fmax(trial->run_variance, dispersion * trial->sampling_variance);
	const double uncertain_part = 1 - trial->sampling_variance / variance;

	if (uncertain_part <= 0)
		return trial->sampling_score;
	freedom /= uncertain_part * uncertain_part;

	/* The normal score that is about as rare as this t. */
	return sqrt((freedom - 0.5) * log1p(pow(trial->difference, 2) / variance / freedom));
}

static void give_verdicts(struct trial *trials, size_t count, double freedom)
{
	qsort(trials, count, sizeof(*trials), compare_dispersions);

	const double dispersion = dispersion_of(&trials[count / 2]);

	for (size_t i = 0; i < count; i++) {
		const double score = fmin(trials[i].sampling_score,
					  score_against_runs(&trials[i], dispersion, freedom));

		/* Bonferroni's correction: each function is one more chance of a false alarm. */
		trials[i].measure->is_significant =
			fabs(trials[i].difference) >= trials[i].least_difference &&
			erfc(score / M_SQRT2) * (double)count < FALSE_ALARM_RATE;
	}
}

bool judge_changes(struct diff *diff, uint32_t *const merged_labels[SIDE_COUNT])
{
	if (diff_has_empty_side(diff))
		return true;

	AUTO_FREE struct subject *subjects = calloc(diff->changes.count, sizeof(*subjects));
	AUTO_ARRAY ARRAY(struct trial) trials = { 0 };
	const struct judge judge = { diff, subjects };

	if (!subjects)
		return false;
	for (int side = 0; side < SIDE_COUNT; side++)
		if (!gather_evidence(&judge, side, merged_labels[side]))
			return false;
	array_for_each(label, &diff->ranked) {
		struct change *change = &diff->changes.items[*label];

		for (int kind = 0; kind < MEASURE_COUNT && !change->is_unmatched; kind++) {
			struct trial trial = start_trial(&judge, &change->measures[kind],
							 subjects[*label].measures[kind]);

			if (view_label(&diff->shape, *label)->kind == LABEL_KERNEL)
				trial.least_difference = LEAST_KERNEL_CHANGE;
			if (trial.samples >= FEWEST_SAMPLES && trial.sampling_variance > 0 &&
			    !array_push(&trials, trial))
				return false;
		}
	}
	if (trials.count)
		give_verdicts(trials.items, trials.count, degrees_of_freedom(diff));
	return true;
}
