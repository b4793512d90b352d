// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Which sleeps are kept, and what each counts for. Shared by BPF and user space. */
#pragma once

#include <stdint.h>

/* Nanoseconds. Sleeps shorter than `minimum` are left out, and shorter than `period` sampled. */
struct sleep_filter {
	uint64_t minimum;
	uint32_t period;
};

/*
 * Short sleeps are laid end to end along a ruler that has one mark in each period, at a random
 * place. A sleep counts a whole period for each mark that it covers. That is unbiased whatever the
 * program's rhythm, and the sum is never more than a period off.
 */
struct sleep_ruler {
	int64_t position, mark; /* both from the start of the period that holds the next mark */
	uint64_t random;
};

/* From this length on, every sleep is kept as it is. */
static inline uint64_t shortest_whole_sleep(struct sleep_filter filter)
{
	return filter.minimum > filter.period ? filter.minimum : filter.period;
}

static inline void place_mark(struct sleep_ruler *ruler, uint32_t period, uint64_t noise)
{
	ruler->random = (ruler->random + noise) * 0x9e3779b97f4a7c15;
	ruler->mark = 1 + (int64_t)((ruler->random >> 32) * period >> 32);
}

/* In nanoseconds; 0 if the sleep is left out. */
static inline uint64_t weigh_sleep(struct sleep_filter filter, struct sleep_ruler *ruler,
				   uint64_t length)
{
	uint64_t weight = 0;

	if (length < filter.minimum)
		return 0;
	if (length >= filter.period)
		return length;
	if (!ruler->mark)
		place_mark(ruler, filter.period, length);
	ruler->position += (int64_t)length;
	/* Being shorter than a period, it reaches into two at most. */
	for (int i = 0; i < 2 && ruler->position >= ruler->mark; i++) {
		weight += filter.period;
		ruler->position -= filter.period;
		place_mark(ruler, filter.period, length);
	}
	return weight;
}
