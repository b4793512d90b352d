/*
 * Runs a program under ptrace, and notes its true stack at each stop. A step takes microseconds, so
 * only new code is stepped through. Calls that were seen before, and loops, run at full speed up to
 * a hardware breakpoint where the stack is known again.
 */
#pragma once

#include "base/array.h"
#include "base/table.h"
#include "shadow.h"

struct stop {
	uint64_t pc;
	uint64_t time; /* by which the thread had left the CPU */
	struct call *stack;
	/* A function that is about to jump to an older frame or another stack may show that one. */
	struct landing {
		uint64_t pc; /* 0 if it is not */
		struct call *stack;
	} landing;
	bool has_left_stack;
	pid_t tid;
};

struct tracer {
	bool steps_everything, steps_loader;
	pid_t pid;
	struct table threads, instructions;
	ARRAY(struct stop) stops;
	unsigned signal_count, landing_count, thread_count;
};

/* Leaves the command stopped at its first instruction, with its output thrown away. */
bool tracer_start(struct tracer *tracer, char *const *command);

/* Lets it run to its first stop. */
void tracer_release(struct tracer *tracer);

/* Waits for a thread to stop, and sends it on. False once the program has ended. */
bool tracer_advance(struct tracer *tracer);

void tracer_kill(struct tracer *tracer);
