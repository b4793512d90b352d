/* The report for people. */
#pragma once

#include <stdio.h>

#include "analysis/findings.h"

#define DEFAULT_TEXT_LIMIT 30

/*
 * `limit` is the most functions to list, and scales the other tables. 0 lists everything. Up to the
 * default limit, a report of waits that `may_be_brief` leaves out tables so as to fit a screen.
 */
void text_report_write(FILE *stream, const struct view *view, const struct findings *findings,
		       size_t limit, bool may_be_brief);

/* Writes a stack as the report does: leaf first, and without the middle of a very deep one. */
void text_write_frames(FILE *stream, const struct view *view, uint32_t leaf, int indent);
