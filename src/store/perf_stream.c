#include "store/perf_stream.h"

#include <zstd_errors.h>

#define UNPACK_SIZE ((size_t)256 * 1024)

void perf_stream_deinit(struct perf_stream *stream)
{
	ZSTD_freeDStream(stream->decompressor);
	array_deinit(&stream->unpacked);
}

static const struct perf_event_header *align(struct perf_stream *stream, const void *bytes,
					     size_t size)
{
	return (uintptr_t)bytes % sizeof(uint64_t) ? memcpy(stream->aligned, bytes, size) : bytes;
}

/* One zstd stream runs through all the compressed records, and the records in it straddle them. */
static void unpack_more(struct perf_stream *stream)
{
	const size_t kept = stream->unpacked.count - stream->unpacked_used;

	if (!stream->decompressor)
		stream->decompressor = ZSTD_createDStream();
	if (kept)
		memmove(stream->unpacked.items, stream->unpacked.items + stream->unpacked_used,
			kept);
	stream->unpacked.count = kept;
	stream->unpacked_used = 0;
	if (!stream->decompressor || !array_reserve(&stream->unpacked, UNPACK_SIZE)) {
		stream->out_of_memory = true;
		return;
	}

	ZSTD_outBuffer out = { stream->unpacked.items, stream->unpacked.capacity, kept };
	const size_t result = ZSTD_decompressStream(stream->decompressor, &out, &stream->packed);

	stream->unpacked.count = out.pos;
	stream->may_unpack_more = out.pos == out.size || stream->packed.pos < stream->packed.size;
	stream->out_of_memory = ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation;
	if (ZSTD_isError(result))
		stream->end = PERF_STREAM_DAMAGED;
}

static const struct perf_event_header *next_unpacked(struct perf_stream *stream)
{
	const size_t left = stream->unpacked.count - stream->unpacked_used;
	struct perf_event_header header;

	if (left < sizeof(header))
		return NULL;

	const uint8_t *bytes = stream->unpacked.items + stream->unpacked_used;

	memcpy(&header, bytes, sizeof(header));
	if (header.size < sizeof(header))
		stream->end = PERF_STREAM_DAMAGED;
	if (stream->end || header.size > left)
		return NULL;
	stream->unpacked_used += header.size;
	return align(stream, bytes, header.size);
}

/* Two kinds of record are followed by bytes that their size leaves out. */
static uint64_t size_of_appendix(struct perf_stream *stream, uint32_t type, struct cursor body)
{
	if (type == PERF_TOOL_TRACING_DATA)
		return cursor_u32(&body);
	if (type != PERF_TOOL_AUXTRACE)
		return 0;

	const uint64_t size = cursor_u64(&body);

	stream->trace_size += size;
	return MIN(size, INT64_MAX);
}

static enum perf_stream_end judge_end(const struct perf_stream *stream, size_t bytes_left)
{
	const bool is_whole = stream->data_end == UINT64_MAX
				      ? !bytes_left
				      : stream->input->offset >= stream->data_end;

	return is_whole && stream->unpacked_used == stream->unpacked.count ? PERF_STREAM_WHOLE
									   : PERF_STREAM_CUT;
}

/* Returns NULL for a compressed record, and at the end. */
static const struct perf_event_header *next_stored(struct perf_stream *stream)
{
	struct input *input = stream->input;
	struct perf_event_header header;
	const bool was_whole = input_skip(input, stream->held_size);
	struct cursor ahead = input_peek(input, sizeof(header));

	if (input->offset >= stream->data_end || ahead.left < sizeof(header)) {
		stream->end = was_whole ? judge_end(stream, ahead.left) : PERF_STREAM_CUT;
		return NULL;
	}
	memcpy(&header, ahead.at, sizeof(header));
	if (header.size < sizeof(header)) {
		stream->end = PERF_STREAM_DAMAGED;
		return NULL;
	}
	ahead = input_peek(input, header.size);

	struct cursor body = cursor_over(ahead.at + sizeof(header),
					 MIN(ahead.left, header.size) - sizeof(header));

	stream->held_size = header.size + size_of_appendix(stream, header.type, body);
	if (header.type == PERF_TOOL_COMPRESSED || header.type == PERF_TOOL_COMPRESSED2) {
		/* Even the start of one may hold whole samples. */
		const uint64_t size =
			header.type == PERF_TOOL_COMPRESSED2 ? cursor_u64(&body) : body.left;

		stream->packed = (ZSTD_inBuffer){ body.at, MIN(size, body.left), 0 };
		stream->may_unpack_more = stream->packed.size;
		return NULL;
	}
	return ahead.left >= header.size ? align(stream, ahead.at, header.size) : NULL;
}

const struct perf_event_header *perf_stream_next(struct perf_stream *stream)
{
	const struct perf_event_header *record = NULL;

	while (!record && !stream->end && !stream->out_of_memory) {
		record = next_unpacked(stream);
		if (record || stream->end)
			break;
		if (stream->may_unpack_more)
			unpack_more(stream);
		else
			record = next_stored(stream);
	}
	return record;
}
