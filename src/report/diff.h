/* Writes the difference between two profiles. */
#pragma once

#include "analysis/diff.h"
#include "report/report.h"

#define DIFF_FORMATS                                                                  \
	(FORMAT_BIT(FORMAT_TEXT) | FORMAT_BIT(FORMAT_JSON) | FORMAT_BIT(FORMAT_SVG) | \
	 FORMAT_BIT(FORMAT_HTML))

struct diff_input {
	const struct catalog *catalog; /* with its locations named */
	const struct profile *profile;
};

/* The format must be one of DIFF_FORMATS. */
int diff_write(FILE *stream, const struct diff_input inputs[SIDE_COUNT],
	       const struct report_options *options, bool is_absolute, struct error *err);
