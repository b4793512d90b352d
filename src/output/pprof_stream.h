/*
 * Writes a gzipped pprof profile in parts. Protocol buffers that follow one another read as one,
 * with their lists joined, so the whole is never in memory.
 */
#pragma once

#include <pprof.pb-c.h>
#include <stdio.h>
#include <zlib.h>

#include "base/error.h"
#include "base/string_pool.h"
#include "base/table.h"
#include "output/pprof_labels.h"

struct pprof_stream {
	FILE *file;
	z_stream gzip;
	struct string_pool strings;
	ARRAY(uint8_t) packed;
	size_t value_count; /* of each sample: its count, and then perhaps its period */
	bool out_of_memory; /* for good: the caller may set it too */
};

struct pprof_sample {
	uint64_t *locations; /* ids, leaf first */
	size_t depth;
	uint64_t count, period;
	const struct pprof_labels *labels;
	uint64_t live_bytes; /* only a profile of allocations has this third value */
};

void pprof_stream_init(struct pprof_stream *stream, FILE *file);
void pprof_stream_deinit(struct pprof_stream *stream);

/* The index of the text, which is made printable: readers insist on UTF-8. */
int64_t pprof_stream_string(struct pprof_stream *stream, const char *text);

void pprof_stream_write(struct pprof_stream *stream, const Pprof__Profile *part);
void pprof_stream_write_sample(struct pprof_stream *stream, const struct pprof_sample *sample);

/* Writes one item of one of the profile's lists. */
#define pprof_stream_write_item(stream, list, item)         \
	do {                                                \
		Pprof__Profile part = PPROF__PROFILE__INIT; \
		__typeof__(item) only = (item);             \
                                                            \
		part.n_##list = 1;                          \
		part.list = &only;                          \
		pprof_stream_write(stream, &part);          \
	} while (0)

/* Numbers the keys of a table from 1. Parca wants the items of each list in that order. */
uint64_t pprof_stream_id(struct pprof_stream *stream, struct table *ids, const void *key,
			 bool *is_new);

/* Writes the strings, and ends the gzip stream. */
int pprof_stream_finish(struct pprof_stream *stream, struct error *err);
