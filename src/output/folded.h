/* One line for each stack: `comm;root;...;leaf WEIGHT`. */
#pragma once

#include <stdio.h>

#include "analysis/call_tree.h"

/* The tree must be whole, and its view must merge libraries, or equal lines would stay apart. */
int folded_write(FILE *stream, const struct view *view, const struct call_tree *tree,
		 struct error *err);
