/* Event names, through libpfm4. */
#pragma once

#include "capture/pmu.h"

/*
 * Fills a zeroed attribute: what to count, and any period that the name gives. On a hybrid CPU
 * `codes` tells which kinds of core know the name, and perf's `cpu_atom/NAME/` picks one kind.
 */
int event_name_encode(const char *name, const struct pmu_set *pmus, struct perf_event_attr *attr,
		      struct event_codes *codes, struct error *err);
