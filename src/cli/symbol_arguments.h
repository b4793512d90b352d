/* Where to find names, and in how much detail to show them. */
#pragma once

#include <argp.h>

#include "analysis/view_builder.h"
#include "symbol/symbolizer.h"

struct symbol_arguments {
	struct symbolizer_options options;
	struct display_options display; /* no_inline, lines, full_names and frame_set */
	ARRAY(const char *) debug_dirs;
};

/* Child parsers, whose input is a zeroed struct symbol_arguments. Use one or the other. */
extern const struct argp symbol_argp;
extern const struct argp symbol_search_argp; /* for commands that show no names */

/* Copies the chosen detail into other display options. */
void symbol_arguments_apply(const struct symbol_arguments *arguments,
			    struct display_options *display);

void symbol_arguments_deinit(struct symbol_arguments *arguments);
