/* The part of the html page that tells when each stack was sampled. web/times.js reads it. */
#pragma once

#include <stdio.h>

#include "analysis/view.h"

/* Writes nothing unless the profile has a timeline that tells stacks apart. */
int html_times_write(FILE *file, const struct view *view, struct error *err);
