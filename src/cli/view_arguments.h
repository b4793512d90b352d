/* The options that report and diff share: the output, its shape, filters and names. */
#pragma once

#include "cli/output_arguments.h"
#include "cli/symbol_arguments.h"

struct view_arguments {
	struct output_arguments output; /* its options end up with all that was chosen */
	struct symbol_arguments symbols;
};

/* A child parser, whose input is a struct view_arguments with only `output.formats` set. */
extern const struct argp view_argp;

/* Only --group-by, --sort and the like. Its input is a struct report_options. */
extern const struct argp shape_argp;

void view_arguments_deinit(struct view_arguments *arguments);
