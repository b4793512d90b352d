/* Builds little-endian bytes. When memory runs out it sets `failed`, so a writer can check once. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/array.h"

#define ULEB_MAX_SIZE 10

struct byte_buffer {
	uint8_t *items;
	size_t count, capacity;
	bool failed;
};

static inline bool byte_buffer_reserve(struct byte_buffer *buffer, size_t size)
{
	if (!array_reserve(buffer, size))
		buffer->failed = true;
	return !buffer->failed;
}

static inline void put_bytes(struct byte_buffer *buffer, const void *bytes, size_t size)
{
	if (!size || !byte_buffer_reserve(buffer, size))
		return;
	memcpy(buffer->items + buffer->count, bytes, size);
	buffer->count += size;
}

static inline void put_uleb(struct byte_buffer *buffer, uint64_t value)
{
	if (!byte_buffer_reserve(buffer, ULEB_MAX_SIZE))
		return;
	for (; value >= 0x80; value >>= 7)
		buffer->items[buffer->count++] = value | 0x80;
	buffer->items[buffer->count++] = value;
}

/* Up to `limit` bytes of the text, and a NUL. */
static inline void put_string(struct byte_buffer *buffer, const char *text, size_t limit)
{
	put_bytes(buffer, text, strnlen(text, limit));
	put_bytes(buffer, "", 1);
}
