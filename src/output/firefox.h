/* The Firefox Profiler's processed format, with a timeline for each thread. */
#pragma once

#include <stdio.h>

#include "analysis/view.h"

/* The view's profile must have a timeline. */
int firefox_write(FILE *file, const struct view *view, struct error *err);
