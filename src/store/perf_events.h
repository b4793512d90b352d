/* Turns a perf.data file's records, once they are in time order, into events. */
#pragma once

#include "store/deferred_samples.h"
#include "store/perf_header.h"
#include "store/perf_reader.h"

struct perf_events {
	struct perf_header *header;
	struct catalog *catalog;
	const struct event_sink *sink;
	struct perf_kernel kernel;
	uint64_t sample_count;

	struct deferred_samples deferred;
	struct table counters; /* the last value of each */
	uint64_t lost_in_rings, lost_by_summary, lost_in_hardware;
};

void perf_events_init(struct perf_events *events, struct perf_header *header,
		      struct catalog *catalog);
void perf_events_deinit(struct perf_events *events);

/* `event` is the index in the header of the one that wrote the record. */
int perf_events_take(struct perf_events *events, uint32_t event,
		     const struct perf_event_header *record, struct error *err);

/* Hands over the samples whose user chain never came. */
int perf_events_finish(struct perf_events *events, struct error *err);
