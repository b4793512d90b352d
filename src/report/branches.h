/* The reports of taken branches. */
#pragma once

#include "analysis/branch_findings.h"
#include "report/report.h"

/* For FORMAT_BRANCHES, FORMAT_BOLT and FORMAT_LLVM. */
int branches_write(FILE *stream, const struct view *view, const struct report_options *options,
		   struct error *err);

/*
 * For a report that shows branches beside other things. The findings stay without a view if there
 * are no branches, or if the filter cannot apply to them, which is logged.
 */
int branches_gather_if_any(struct branch_findings *findings, const struct view *view,
			   const struct filter *filter, struct error *err);
