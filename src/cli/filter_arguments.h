/* The filters of every view. */
#pragma once

#include <argp.h>

#include "analysis/filter.h"

/* Child parsers, whose input is a zeroed struct filter. Use one or the other. */
extern const struct argp filter_argp;
/* This adds -p, -C and -e, which live commands need for capture. */
extern const struct argp file_filter_argp;
