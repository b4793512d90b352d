/* What the counts of taken branches say: the hottest branches and blocks, their odds, and loops. */
#pragma once

#include "analysis/filter.h"
#include "analysis/loops.h"

/* A taken branch or a straight run. The ends are locations. */
struct branch_row {
	uint32_t from, to;

	uint32_t kind; /* of a branch */
	struct branch_sums sums;
};

/* A branch instruction, whatever its target. */
struct branch_site {
	uint32_t location;

	uint32_t kind;
	struct branch_sums sums; /* the cycles are those of the runs that end here */
	uint64_t reached, taken; /* by runs, which alone see a branch that is not taken */
};

typedef ARRAY(struct branch_row) branch_rows;

struct branch_findings {
	const struct view *view;    /* NULL until they are gathered */
	branch_rows branches, runs; /* these and the loops come hottest first */
	loop_list loops;
	struct table sites;
	branch_list traces;	  /* each run, with the branch that led to it */
	struct branch_sums total; /* of the branches, with the cycles of the runs */
	uint64_t run_total;
};

/* Zero the findings first. Fails as branches_choose does. */
int branch_findings_gather(struct branch_findings *findings, const struct view *view,
			   const struct filter *filter, struct error *err);
void branch_findings_deinit(struct branch_findings *findings);

/* NULL if no branch was taken there. */
static inline const struct branch_site *branch_site_at(const struct branch_findings *findings,
						       uint32_t location)
{
	return table_find(&findings->sites, &location);
}

/* Whether it is known how often the branch is not taken. */
static inline bool branch_site_has_odds(const struct branch_site *site)
{
	return site->reached &&
	       (site->kind == BRANCH_CONDITIONAL ||
		(site->kind == BRANCH_UNKNOWN && site->taken && site->taken < site->reached));
}

static inline double branch_ratio(uint64_t part, uint64_t whole)
{
	return (double)part / (double)whole;
}
