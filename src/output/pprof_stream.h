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

struct pprof_stream {
	FILE *file;
	z_stream gzip;
	struct string_pool strings;
	ARRAY(uint8_t) packed;
	bool out_of_memory; /* for good: the caller may set it too */
};

void pprof_stream_init(struct pprof_stream *stream, FILE *file);
void pprof_stream_deinit(struct pprof_stream *stream);

/* The index of the text, which is made printable: readers insist on UTF-8. */
int64_t pprof_stream_string(struct pprof_stream *stream, const char *text);

void pprof_stream_write(struct pprof_stream *stream, const Pprof__Profile *part);

/* Writes the strings, and ends the gzip stream. */
int pprof_stream_finish(struct pprof_stream *stream, struct error *err);
