/*
 * The stopwatch is the process that a profiler is told to run. It times the real subject from
 * inside, so that the profiler's start and end stay out of the subject's figures.
 */
#pragma once

#include <sys/types.h>

#include "bench/load.h"

/* The user's command, or else a built-in load. */
struct subject {
	char *const *command;
	struct load load;
	uint64_t steps;
};

/* Times are nanoseconds. */
struct timing {
	uint64_t start, end;
	uint64_t cpu, stall, switches; /* the subject's, between those two */
	uint64_t profiler_cpu;	       /* what the profiler had used by the start */
};

/* Runs the subject, and writes a struct timing to standard output. */
int stopwatch_run(const struct subject *subject, struct error *err);

/* Without its children's. It can be read until the process is reaped. */
uint64_t process_cpu_time(pid_t pid);
