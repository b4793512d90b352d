/* How report, diff and compare present their result, and where they write it. */
#pragma once

#include <argp.h>

#include "base/output_file.h"
#include "pipeline/report.h"

struct output_arguments {
	unsigned formats; /* the FORMAT_BITs that the command has; set it before parsing */
	struct report_options options;
	const char *path;
	bool has_format;
};

/* A child parser, whose input is a struct output_arguments. */
extern const struct argp output_argp; /* --format, -o and --limit */

int output_arguments_open(const struct output_arguments *arguments, struct output_file **file,
			  struct error *err);
