/* One line for each stack: `comm;root;...;leaf WEIGHT`. */
#pragma once

#include <stdio.h>

#include "analysis/view.h"

/* The view must merge libraries, or equal lines would stay apart. */
int folded_write(FILE *stream, const struct view *view, struct error *err);
