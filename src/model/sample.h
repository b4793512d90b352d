/* A finished sample: its stack is checked and interned. Ids refer to a catalog. */
#pragma once

#include "base/error.h"
#include "bpf/calls/values.h"
#include "model/catalog.h"

/* Recordings hold the values of the enums in this file: append only. */
enum thread_state {
	STATE_RUNNING,
	STATE_BLOCKED,
	STATE_PREEMPTED,
};

enum sample_flag {
	SAMPLE_COPIED = 1 << 0,	     /* unwound in user space, from a copy of the stack */
	SAMPLE_KERNEL_ONLY = 1 << 1, /* the thread had no user stack */
	SAMPLE_UNCHECKED = 1 << 2,   /* it has LBR frames that no stack memory confirmed */
	SAMPLE_IS_SPAN = 1 << 3,     /* one timed call, or one wait for a lock */
};

/* What one method gives alone, unchecked, as another profiler would show it. */
enum lone_method {
	LONE_LBR,
	LONE_FP,
	LONE_CFI,
	LONE_CODE, /* analysis of the code where unwind data fails, as a machine with no LBR has it
		    */
	LONE_METHOD_COUNT
};

#define CPU_UNKNOWN UINT32_MAX

struct sample {
	uint64_t time;	  /* nanoseconds; off the CPU, when the thread left it */
	uint64_t period;  /* in the event type's unit; off the CPU, the time away */
	uint64_t repeats; /* further samples that this one stands for: see sample_count */
	uint32_t event_type, thread, stack, cpu;
	uint32_t precise_location;   /* where a precise event struck; the stack is a little newer */
	uint32_t waker, waker_stack; /* a thread, and its stack if that was asked for */
	uint32_t lone_stacks[LONE_METHOD_COUNT]; /* user frames only; 0 unless kept for compare */
	uint8_t state;
	uint8_t flags;
	const struct call_values *call; /* live only, and until the sink returns; or NULL */
};

/*
 * How many samples this is: 1, except for a line of folded text, which gives its whole weight at
 * once. `period` already covers them all. The counts of one session add up to less than 2^63.
 */
static inline uint64_t sample_count(const struct sample *sample)
{
	return sample->repeats + 1;
}

/* Receives samples. `take` returns 0, or a negative errno that stops the flow. */
struct sample_sink {
	int (*take)(void *context, const struct sample *sample, struct error *err);
	void *context;
};
