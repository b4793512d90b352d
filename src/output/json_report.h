/* The report for programs. docs/reports.md lists its members. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "analysis/findings.h"

/* The view should keep sources apart. */
int json_report_write(FILE *file, const struct view *view, const struct findings *findings,
		      struct error *err);

/* Its "truncations" member. NULL means no memory. */
json_t *json_truncations(const struct view *view, const struct findings *findings);
