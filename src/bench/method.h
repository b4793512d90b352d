/* The ways to profile that are compared: lbrstack's, and perf's. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum method {
	METHOD_NO_STACK,
	METHOD_FP,
	METHOD_LBR,
	METHOD_CFI,
	METHOD_MERGED,
	METHOD_PERF_NO_STACK,
	METHOD_PERF_FP,
	METHOD_PERF_LBR,
	METHOD_PERF_DWARF,
	METHOD_COUNT,
	METHOD_UNPROFILED = METHOD_COUNT
};

#define METHOD_BIT(method) (1U << (method))

struct sampling {
	uint64_t frequency;
	bool has_pmu; /* tells perf which event lbrstack takes */
};

const char *method_name(enum method method);

static inline const char *sampling_event(const struct sampling *sampling)
{
	return sampling->has_pmu ? "cycles" : "cpu-clock";
}

/* Profiles the command into `output`. Call it in a new process, which it may replace. */
int method_profile(enum method method, const struct sampling *sampling, char *const *command,
		   const char *output, struct error *err);
