/* Runs subjects under each method, round after round. Each profiled run lies between two others. */
#pragma once

#include <signal.h>

#include "base/array.h"
#include "base/clock.h"
#include "bench/trial.h"

#define MIN_ROUNDS 3
#define MIN_RUN_TIME (50 * NS_PER_MS)

struct experiment_options {
	ARRAY(struct subject) subjects;
	uint32_t methods; /* METHOD_BITs that must be had; 0 takes all that can be */
	uint64_t frequency;
	uint64_t run_time; /* of each run of a built-in load, in nanoseconds */
	uint64_t duration; /* rounds go on for about this long... */
	uint32_t rounds;   /* ...unless their number is given */
	const volatile sig_atomic_t *should_stop; /* keeps the rounds that are whole */
	void (*progress)(uint32_t round, uint32_t rounds, const char *subject, const char *method);
};

/* One profiled run, and the unprofiled ones around it. */
struct observation {
	struct timing before, after;
	struct trial profiled;
};

/* A round's observations of one subject. */
struct series {
	struct observation of[METHOD_COUNT];
};

struct round {
	struct series *series;		  /* one for each subject */
	struct trial brief[METHOD_COUNT]; /* next to no work: what a profiler costs anyway */
	double switch_cost; /* nanoseconds that keeping the LBR adds to a context switch, or NAN */
};

struct experiment {
	const struct experiment_options *options;
	ARRAY(struct subject) subjects; /* with their steps */
	struct subject brief, switches;
	struct sampling sampling;
	uint32_t methods;
	struct error obstacles[METHOD_COUNT]; /* why a method that was tried is not among them */
	ARRAY(struct round) rounds;
};

/* Call experiment_deinit after a failure too. The options must outlive the experiment. */
int experiment_run(struct experiment *experiment, const struct experiment_options *options,
		   struct error *err);
void experiment_deinit(struct experiment *experiment);

const char *subject_name(const struct subject *subject);

/* Whether the CPU is QEMU's software emulation, where no time means anything. */
bool cpu_is_emulated(void);
