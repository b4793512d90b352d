// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Samples short sleeps or small blocks by their length. They are laid end to end along a ruler that
 * has one mark in each period, at a random place. Each counts a whole period for each mark that it
 * covers. That is unbiased whatever the program's rhythm, and the sum is never more than a period
 * off. Shared by BPF and user space.
 */
#pragma once

#include <stdint.h>

struct ruler {
	int64_t position, mark; /* both from the start of the period that holds the next mark */
	uint64_t random;
};

static inline void place_mark(struct ruler *ruler, uint32_t period, uint64_t noise)
{
	ruler->random = (ruler->random + noise) * 0x9e3779b97f4a7c15;
	ruler->mark = 1 + (int64_t)((ruler->random >> 32) * period >> 32);
}

/* 0 if it is no sample. A ruler starts zeroed, and keeps one period. */
static inline uint64_t ruler_weigh(struct ruler *ruler, uint32_t period, uint64_t length)
{
	uint64_t weight = 0;

	if (length >= period)
		return length;
	if (!ruler->mark)
		place_mark(ruler, period, length);
	ruler->position += (int64_t)length;
	/* Being shorter than a period, it reaches into two at most. */
	for (int i = 0; i < 2 && ruler->position >= ruler->mark; i++) {
		weight += period;
		ruler->position -= period;
		place_mark(ruler, period, length);
	}
	return weight;
}
