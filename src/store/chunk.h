/* The envelope of a recording: a file header, then compressed chunks that damage cannot hide in. */
#pragma once

#include <zstd.h>

#include "store/byte_buffer.h"
#include "store/input.h"

#define RECORDING_MAGIC "\x89LBRSTK\n"
#define RECORDING_VERSION 1

#define CHUNK_MAX_SIZE ((size_t)64 * 1024 * 1024)

struct recording_header {
	char magic[8];
	uint32_t version;
};

/* Zero it first. */
struct chunk_packer {
	ZSTD_CCtx *compressor;
	struct byte_buffer chunk;
	size_t content_size;
};

void chunk_packer_deinit(struct chunk_packer *packer);

void chunk_begin(struct chunk_packer *packer, size_t content_size);

/* A large part gets entropy tables of its own, so add unlike things apart. */
void chunk_add(struct chunk_packer *packer, const void *bytes, size_t size);

/* Leaves the whole chunk in `packer->chunk`. False when memory has run out. */
bool chunk_end(struct chunk_packer *packer);

/* Zero it first. */
struct chunk_scanner {
	ZSTD_DCtx *decompressor;
	ARRAY(uint8_t) content;
	uint64_t damaged_stretches; /* each is one chunk or more */
	uint32_t rescans;
};

void chunk_scanner_deinit(struct chunk_scanner *scanner);

/*
 * Unpacks the next sound chunk into `scanner->content`, stepping over damage. Returns 1, or 0 at
 * the end of the input or at the header of another recording, or a negative errno.
 */
int chunk_scan(struct chunk_scanner *scanner, struct input *input, struct error *err);
