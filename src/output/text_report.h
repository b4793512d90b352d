/* The report for people. */
#pragma once

#include <stdio.h>

#include "analysis/findings.h"

/* `limit` is the most functions to list, and scales the other tables. 0 lists everything. */
void text_report_write(FILE *stream, const struct view *view, const struct findings *findings,
		       size_t limit);
