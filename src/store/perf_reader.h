/* Reads a perf.data file as events in time order, like those of a live capture. */
#pragma once

#include "model/event.h"
#include "model/kernel_part.h"
#include "model/run.h"
#include "store/input.h"

struct perf_reader;

/* As far as the file has told of it, which but for `parts` is ahead of the first event. */
struct perf_kernel {
	struct build_id build_id;
	uint64_t text_start;
	ARRAY(struct kernel_part) parts;
};

bool perf_data_is_ahead(struct input *input);

/*
 * Describes the file in `run`, whose times and losses then follow the reading. The input, the
 * catalog and the run must outlive the reader.
 */
int perf_reader_open(struct input *input, struct catalog *catalog, struct run *run,
		     struct perf_reader **reader, struct error *err);
void perf_reader_free(struct perf_reader *reader);

/*
 * Hands over some events. Returns 1 if there may be more, 0 at the end, or a negative errno.
 * A file that is cut or damaged gives what it can, and a warning at the end.
 */
int perf_reader_read(struct perf_reader *reader, const struct event_sink *sink, struct error *err);

const struct perf_kernel *perf_reader_kernel(const struct perf_reader *reader);
