/* Decides which events a view shows, and in what unit. Private to src/analysis. */
#pragma once

#include "analysis/view_builder.h"

/* Sets `is_shown` in the view's events, and its unit. The pattern may be NULL. */
void choose_events(struct view *view, const char *pattern, enum weighing weighing);

/* "cycles" also chooses "cycles:u" and "cpu_core/cycles/". */
bool event_is_chosen(const char *pattern, const char *name);
