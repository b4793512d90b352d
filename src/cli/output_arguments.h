/* How report, diff and compare present their result, and where they write it. */
#pragma once

#include <argp.h>

#include "base/output_file.h"
#include "report/report.h"

struct output_arguments {
	unsigned formats; /* the FORMAT_BITs that the command has; set it before parsing */
	struct report_options options;
	const char *path;
	bool has_format;
};

/* A child parser, whose input is a struct output_arguments. */
extern const struct argp output_argp; /* --format, -o and --limit */

size_t parse_limit(const struct argp_state *state, const char *text);

/* Refuses an output that is one of the inputs. Call it when all arguments are parsed. */
void output_arguments_spare(const struct argp_state *state,
			    const struct output_arguments *arguments, const char *const *inputs,
			    size_t count);

int output_arguments_open(const struct output_arguments *arguments, struct output_file **file,
			  struct error *err);

/* Whether standard output and standard error seem to end up before the same eyes. */
bool streams_have_one_reader(void);
