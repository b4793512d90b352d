/* One run of one subject under one method. */
#pragma once

#include "bench/method.h"
#include "bench/stopwatch.h"

struct trial {
	struct timing timing;
	uint64_t profiler_cpu; /* nanoseconds, from the subject's start to the profiler's exit */
	uint64_t bytes, recorded, lost; /* the whole recording's size and samples */
	uint64_t samples, complete;	/* of those, the ones taken while the subject ran */
	bool used_pmu;
};

/* The recording passes through a temporary folder. */
int trial_run(const struct subject *subject, enum method method, const struct sampling *sampling,
	      struct trial *trial, struct error *err);
