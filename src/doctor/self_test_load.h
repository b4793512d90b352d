/*
 * The program that the self-test profiles. Its chain of calls is assembly with no unwind data and
 * no frame pointers, so only the LBR can get through it, and each phase ends in a leaf of its own.
 */
#pragma once

#include <sched.h>
#include <stdint.h>

/* The hidden argument of `lbrstack doctor` that runs self_test_load_run. */
#define SELF_TEST_LOAD_OPTION "self-test-load"

#define CHAIN_LENGTH 48
#define LINK_SIZE 64

enum phase {
	PHASE_SAMPLING,
	PHASE_SLEEP,
	PHASE_MIGRATION,
	PHASE_SNAPSHOT,
	PHASE_OVERFLOW,
	PHASE_STITCHING,
	PHASE_CROSSING, /* from one kind of core to another */
	PHASE_COUNT
};

/* The links lie LINK_SIZE apart, each calling the next. After them come the leaves, by phase. */
extern const char self_test_chain[];

/* How many links lie between a phase's leaf and its first caller. */
unsigned self_test_depth(enum phase phase);

/* A thread's LBR does not follow it to another kind of core, so the load stays on one kind. */
struct self_test_cpus {
	cpu_set_t home; /* of the kind that has the most */
	cpu_set_t away; /* the others, for PHASE_CROSSING */
};

/* Of the CPUs that the examining process may use. */
struct self_test_cpus self_test_choose_cpus(pid_t examiner);

void self_test_load_run(void);
