/* The report for programs. docs/reports.md lists its members. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "analysis/branch_findings.h"
#include "analysis/findings.h"

/* The view should keep sources apart. Branches that were never gathered are left out. */
int json_report_write(FILE *file, const struct view *view, const struct findings *findings,
		      const struct branch_findings *branches, struct error *err);

/* Its "truncations" member. NULL means no memory. */
json_t *json_truncations(const struct view *view, const struct findings *findings);
