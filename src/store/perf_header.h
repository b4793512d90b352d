/* What a perf.data file says of its run: in its header or, if written for a pipe, in records. */
#pragma once

#include "perf/perf_record.h"
#include "store/input.h"

#define PERF_MAGIC "PERFILE2"

/* The records that perf itself adds. */
enum perf_tool_record {
	PERF_TOOL_ATTR = 64,
	PERF_TOOL_TRACING_DATA = 66,
	PERF_TOOL_BUILD_ID = 67,
	PERF_TOOL_FINISHED_ROUND = 68,
	PERF_TOOL_AUXTRACE = 71,
	PERF_TOOL_EVENT_UPDATE = 78,
	PERF_TOOL_FEATURE = 80,
	PERF_TOOL_COMPRESSED = 81,
	PERF_TOOL_COMPRESSED2 = 83,
	PERF_TOOL_LAST_KNOWN = 84,
};

struct perf_source_event {
	struct perf_event_attr attr;
	struct perf_layout layout; /* its event_type is 0 until the reader sets it */
	char name[128];
};

struct perf_header {
	struct run *run;
	uint64_t data_end;  /* UINT64_MAX if the data runs to the end of the input */
	bool is_unfinished; /* perf never got to write the header's sizes */
	bool lacks_features;
	bool is_foreign;
	uint64_t epoch_offset; /* added to a time, gives the date; 0 if unknown */
	uint64_t file_date;    /* 0 if it came through a pipe */
	ARRAY(struct perf_source_event) events;
	struct table events_by_id, build_ids;
	bool out_of_memory;
};

/* Leaves the input at the first record, and describes the run in `run`. Deinit on failure too. */
int perf_header_read(struct perf_header *header, struct input *input, struct run *run,
		     struct error *err);
void perf_header_deinit(struct perf_header *header);

/* Learns from one of perf's own records, if it is of a kind that belongs to the header. */
void perf_header_take(struct perf_header *header, const struct perf_event_header *record);

void perf_header_set_start(struct perf_header *header, uint64_t time);

/* NULL if no event has the id. It lasts until the next perf_header_take. */
struct perf_source_event *perf_header_find_event(const struct perf_header *header, uint64_t id);

/* Its size is 0 if the file gives none. */
struct build_id perf_header_build_id(const struct perf_header *header, const char *path);
