/*
 * pprof for collectors that limit what they take. Frames are functions and not addresses, and no
 * label names one process or thread. What does not fit goes to an [other] frame under the deepest
 * caller that does, so the total stays exact.
 */
#pragma once

#include <stdio.h>

#include "analysis/view.h"

/* Pyroscope's defaults. */
#define COMPACT_LIMITS                             \
	{                                          \
		.samples = 16000, .bytes = 4 << 20 \
	}
#define COMPACT_MIN_BYTES 8192

struct pprof_limits {
	uint32_t samples;
	uint32_t bytes; /* before compression */
};

int pprof_compact_write(FILE *file, const struct view *view, struct pprof_limits limits,
			struct error *err);
