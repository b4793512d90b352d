/* The records of a perf.data file in the order in which they were written, decompressed. */
#pragma once

#include <zstd.h>

#include "store/perf_header.h"

enum perf_stream_end {
	PERF_STREAM_GOES_ON,
	PERF_STREAM_WHOLE,
	PERF_STREAM_CUT,
	PERF_STREAM_DAMAGED, /* nothing after a bad size or a bad zstd block can be found */
};

/* Set `input` and `data_end`, and zero the rest. */
struct perf_stream {
	struct input *input;
	uint64_t data_end;
	enum perf_stream_end end;
	uint64_t trace_size; /* bytes of Intel PT and the like that were stepped over */
	bool out_of_memory;

	uint64_t held_size; /* of the input's record that is still in use */
	ZSTD_DStream *decompressor;
	ZSTD_inBuffer packed;
	bool may_unpack_more;
	ARRAY(uint8_t) unpacked;
	size_t unpacked_used;
	uint64_t aligned[(UINT16_MAX + 1) / sizeof(uint64_t)];
};

void perf_stream_deinit(struct perf_stream *stream);

/* A whole record, aligned to 8, that lasts until the next call. NULL at the end. */
const struct perf_event_header *perf_stream_next(struct perf_stream *stream);
