/* The text of --time. */
#pragma once

#include "analysis/time_range.h"

/* Takes FROM-UNTIL, where each is a duration, a time of day, a date with a time, or left out. */
bool parse_time_range(const char *text, struct time_range *range);
