/* Event names, through libpfm4. */
#pragma once

#include "capture/perf_open.h"

/* Fills a zeroed attribute: what to count, and any period that the name gives. */
int event_name_encode(const char *name, struct perf_event_attr *attr, struct error *err);
