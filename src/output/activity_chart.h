/* How busy the target was over the run, as one line of text. */
#pragma once

#include <stdio.h>

#include "analysis/activity.h"

/* Writes nothing if the profile has no times. */
void activity_chart_write(FILE *stream, const struct view *view, const struct activity *activity);
