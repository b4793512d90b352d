// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Which sleeps are kept, and what each counts for. Shared by BPF and user space. */
#pragma once

#include "bpf/ruler.h"

/* Nanoseconds. Sleeps shorter than `minimum` are left out, and shorter than `period` sampled. */
struct sleep_filter {
	uint64_t minimum;
	uint32_t period;
};

/* From this length on, every sleep is kept as it is. */
static inline uint64_t shortest_whole_sleep(struct sleep_filter filter)
{
	return filter.minimum > filter.period ? filter.minimum : filter.period;
}

/* In nanoseconds; 0 if the sleep is left out. */
static inline uint64_t weigh_sleep(struct sleep_filter filter, struct ruler *ruler, uint64_t length)
{
	return length < filter.minimum ? 0 : ruler_weigh(ruler, filter.period, length);
}
