/* The CPU's counters and its LBR, as trial opens find them. */
#pragma once

#include <sched.h>

#include "capture/perf_open.h"

#define PMU_FOLDER "/sys/bus/event_source/devices"

/* A hybrid CPU has a PMU for each kind of core. */
#define MAX_CORE_PMUS 3

struct core_kind {
	const char *pmu;  /* "cpu_atom" */
	const char *name; /* "E-cores" */
	uint32_t type;
	cpu_set_t cpus;
};

struct pmu_set {
	uint32_t kind_count; /* of those with a core online; 0 unless the CPU is hybrid */
	struct core_kind kinds[MAX_CORE_PMUS];
	uint32_t lbr_depth; /* 0 if the kernel knows of no LBR */
};

/* What selects an event on one kind of core. The same number means another event on the next. */
struct event_code {
	bool exists;
	uint32_t type;
	uint64_t config, config1;
};

/* In the order of the set's kinds. None exists if the attribute alone says what to count. */
struct event_codes {
	struct event_code by_kind[MAX_CORE_PMUS];
};

void pmu_set_read(struct pmu_set *pmus, const char *folder);

/* The kernel's generic events, such as cycles, have a code on every kind. Others get none. */
struct event_codes pmu_set_generic_codes(const struct pmu_set *pmus,
					 const struct perf_event_attr *attr);

size_t event_codes_count(const struct event_codes *codes);

struct perf_event_attr event_code_apply(const struct event_code *code, struct perf_event_attr attr);

/* Makes one attribute for each PMU that must count the event, and returns how many. */
size_t event_codes_expand(const struct event_codes *codes, const struct perf_event_attr *attr,
			  struct perf_event_attr expanded[MAX_CORE_PMUS]);

bool pmu_counts(const struct perf_event_attr *attr);

/* An event that never samples. It keeps the LBR on, and has the kernel save it at each switch. */
struct perf_event_attr pmu_keeper(void);

/*
 * Opens the event on this thread, and closes it: a generic one on every kind of core. Returns
 * -EBUSY if it opens but cannot run.
 */
int pmu_try(const struct pmu_set *pmus, const struct perf_event_attr *attr);

/* NULL if LBR call stacks can be had now. Otherwise the reason. */
const char *pmu_why_no_lbr(const struct pmu_set *pmus);

/* The same for records of all taken branches. */
const char *pmu_why_no_branches(const struct pmu_set *pmus);
