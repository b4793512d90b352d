/* Writes how each method alone fares against the merge. */
#pragma once

#include "report/report.h"
#include "session/session.h"

#define COMPARE_FORMATS (FORMAT_BIT(FORMAT_TEXT) | FORMAT_BIT(FORMAT_JSON))

/* The profile holds the session's samples, which are named. */
int compare_write(FILE *stream, const struct session *session, const struct profile *profile,
		  const struct report_options *options, struct error *err);
