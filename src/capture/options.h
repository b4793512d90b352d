/* What to capture, and from whom. Zero values are the defaults. */
#pragma once

#include "bpf/sleeps/weight.h"
#include "model/run.h"

#define DEFAULT_FREQUENCY 999

struct target_options {
	char *const *command; /* ends in NULL. With `all`, it only sets how long the run lasts. */
	bool command_keeps_root; /* under sudo it would otherwise run as the invoking user */
	/*
	 * If not 0, the command is kept off the terminal: this descriptor replaces its standard
	 * output and error, and /dev/null its standard input, each only if it is a terminal.
	 */
	int command_output;
	ARRAY(uint32_t) pids;
	bool children; /* with `pids`: also the descendants that they have already */
	const char *comm;
	const char *cgroup;
	bool all;
	const char *cpus; /* such as "0-3,8" */
};

struct capture_options {
	struct target_options target;
	uint64_t duration; /* nanoseconds */
	enum run_mode mode;
	ARRAY(const char *) events, probes;
	uint64_t frequency, period;
	uint32_t sources;  /* SOURCE_BITs that must be had; 0 takes all that can be */
	bool no_stacks;	   /* only the sampled address, to measure what sampling itself costs */
	bool lone_stacks;  /* keep what each method gives alone */
	bool waker_stacks; /* off the CPU, keep the stack of the thread that ended each sleep */
	bool branches;	   /* the LBR records taken branches, and so gives no stacks */
	bool is_urgent;	   /* wake the reader for every sample */
	bool reads_values; /* of each probed call: its arguments, and its result if it is timed */
	bool is_timed;	   /* a probe's sample weighs the time from entry to return */
	bool memory;	   /* allocations are sampled, one in `period` bytes */
	bool locks;	   /* off the CPU, only waits in a futex count */
	uint64_t slower_than; /* nanoseconds: faster calls are dropped */
	struct sleep_filter sleeps;
	uint32_t buffer_size; /* bytes for each CPU */
};
