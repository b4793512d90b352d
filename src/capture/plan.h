/* What to sample and how: the options, lowered to what this machine and this user can have. */
#pragma once

#include "capture/options.h"
#include "capture/pmu.h"

struct planned_event {
	const char *name;
	enum event_unit unit;
	struct perf_event_attr attr; /* what to count, and how often */
	struct event_codes codes;
};

struct plan {
	struct pmu_set pmus;
	uint32_t sources; /* SOURCE_BITs */
	ARRAY(struct planned_event) events;
	char fallback[256]; /* the line that says why the method is lower, or "" */
};

int plan_init(struct plan *plan, const struct capture_options *options, struct error *err);
void plan_deinit(struct plan *plan);

/* Lowers the method, or fails if the options insist on the LBR. */
int plan_drop_lbr(struct plan *plan, const struct capture_options *options, const char *obstacle,
		  struct error *err);

/* The kernel lowers its limit whenever interrupts take too long. Follows it, and says so. */
void plan_follow_rate_limit(struct plan *plan);

static inline bool plan_has_lbr(const struct plan *plan)
{
	return plan->sources & SOURCE_BIT(SOURCE_LBR);
}
