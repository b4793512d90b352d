/* The CPU's counters and its LBR, as trial opens find them. */
#pragma once

#include "capture/perf_open.h"

#define PMU_FOLDER "/sys/bus/event_source/devices"

/* A hybrid CPU has a PMU for each kind of core. */
#define MAX_CORE_PMUS 3

struct pmu_set {
	uint32_t hybrid_count; /* 0 on other CPUs */
	uint32_t hybrid_types[MAX_CORE_PMUS];
	uint32_t lbr_depth; /* 0 if the kernel knows of no LBR */
};

void pmu_set_read(struct pmu_set *pmus, const char *folder);

/* Makes one attribute for each PMU that must count the event, and returns how many. */
size_t pmu_set_expand(const struct pmu_set *pmus, const struct perf_event_attr *attr,
		      struct perf_event_attr expanded[MAX_CORE_PMUS]);

bool pmu_counts(const struct perf_event_attr *attr);

/* An event that never samples. It keeps the LBR on, and has the kernel save it at each switch. */
struct perf_event_attr pmu_keeper(void);

/* Opens the event on this thread, and closes it. Returns -EBUSY if it opens but cannot run. */
int pmu_try(const struct pmu_set *pmus, const struct perf_event_attr *attr);

/* NULL if LBR call stacks can be had now. Otherwise the reason. */
const char *pmu_why_no_lbr(const struct pmu_set *pmus);
