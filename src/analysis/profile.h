/*
 * Samples, added up. Memory follows the number of distinct stacks, unless their times are asked
 * for. analysis/aggregate.h fills it.
 */
#pragma once

#include "analysis/time_range.h"
#include "analysis/timeline.h"
#include "model/run.h"

/* Samples that differ only in their time, period and CPU. The members are those of a sample. */
struct profile_entry {
	uint32_t stack, thread, event_type;
	uint32_t precise_location, waker, waker_stack;
	uint32_t lone_stacks[LONE_METHOD_COUNT];
	uint8_t state, flags;
	uint16_t input; /* the profile's, when they were added */

	/* Not part of the identity. */
	bool period_varies;
	uint64_t first_period;
	uint64_t samples, period; /* sums */
	double period_squares;
};

struct profile_moment {
	uint64_t time, period;
	uint32_t entry, samples;
};

struct filter;

struct profile {
	struct table entries;		      /* only ever appended to, until a reset */
	ARRAY(struct profile_moment) moments; /* every sample, in the order of arrival */
	struct timeline timeline;	      /* it starts where the span does */
	uint64_t first_time, last_time;	      /* of the samples that were kept */
	uint64_t rejected;		      /* samples from other CPUs or times */
	uint32_t resets;

	uint16_t input; /* set it to keep the samples of each file apart */
	bool keeps_moments;
	const struct filter *filter;
	const struct run *run;
	uint64_t origin;       /* the first time seen, for a run that does not know its start */
	struct time_span span; /* that the filter keeps; known from the first sample on */
};

static inline const struct profile_entry *profile_entry(const struct profile *profile,
							uint32_t index)
{
	return (const struct profile_entry *)profile->entries.entries + index;
}

/* Nanoseconds: the run's if it is known, or else from the first sample to the last. */
static inline uint64_t profile_duration(const struct profile *profile)
{
	const struct run *run = profile->run;

	return run->end_time > run->start_time ? run->end_time - run->start_time
					       : profile->last_time - profile->first_time;
}
