#include "output/pprof_stream.h"

#include <pprof.pb-c.c> /* NOLINT(bugprone-suspicious-include): generated from pprof.proto */

#include "base/scope.h"
#include "base/text.h"

#define GZIP_WRAPPER 16 /* added to the window's bits */
#define MEMORY_LEVEL 8
#define BATCH_SIZE 65536

void pprof_stream_init(struct pprof_stream *stream, FILE *file)
{
	*stream = (struct pprof_stream){ .file = file };
	stream->out_of_memory =
		!string_pool_init(&stream->strings) ||
		deflateInit2(&stream->gzip, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + GZIP_WRAPPER,
			     MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK;
}

void pprof_stream_deinit(struct pprof_stream *stream)
{
	deflateEnd(&stream->gzip);
	string_pool_deinit(&stream->strings);
	array_deinit(&stream->packed);
}

int64_t pprof_stream_string(struct pprof_stream *stream, const char *text)
{
	AUTO_FREE char *escaped = text_escaped(text, "");
	uint32_t id = 0;

	if (!escaped || !string_pool_add(&stream->strings, escaped, strlen(escaped), &id))
		stream->out_of_memory = true;
	return id;
}

static void compress_packed(struct pprof_stream *stream, int flush)
{
	z_stream *gzip = &stream->gzip;
	uint8_t out[16384];

	gzip->next_in = stream->packed.items;
	gzip->avail_in = stream->packed.count;
	do {
		gzip->next_out = out;
		gzip->avail_out = sizeof(out);
		deflate(gzip, flush);
		fwrite(out, 1, sizeof(out) - gzip->avail_out, stream->file);
	} while (!gzip->avail_out);
	stream->packed.count = 0;
}

void pprof_stream_write(struct pprof_stream *stream, const Pprof__Profile *part)
{
	const size_t size = pprof__profile__get_packed_size(part);

	if (!array_reserve(&stream->packed, size + 1))
		stream->out_of_memory = true;
	if (stream->out_of_memory)
		return;
	stream->packed.count +=
		pprof__profile__pack(part, stream->packed.items + stream->packed.count);
	if (stream->packed.count >= BATCH_SIZE)
		compress_packed(stream, Z_NO_FLUSH);
}

void pprof_stream_write_sample(struct pprof_stream *stream, const struct pprof_sample *sample)
{
	Pprof__Sample message = PPROF__SAMPLE__INIT;
	Pprof__Label labels[MAX_PPROF_LABELS], *label_list[MAX_PPROF_LABELS];
	int64_t values[] = { (int64_t)MIN(sample->count, INT64_MAX),
			     (int64_t)MIN(sample->period, INT64_MAX),
			     (int64_t)MIN(sample->live_bytes, INT64_MAX) };

	for (size_t i = 0; i < sample->labels->count; i++) {
		label_list[i] = &labels[i];
		pprof__label__init(&labels[i]);
		labels[i].key = pprof_stream_string(stream, sample->labels->keys[i]);
		labels[i].text = pprof_stream_string(stream, sample->labels->texts[i]);
	}
	message.locations = sample->locations;
	message.n_locations = sample->depth;
	message.values = values;
	message.n_values = stream->value_count;
	message.labels = label_list;
	message.n_labels = sample->labels->count;
	pprof_stream_write_item(stream, samples, &message);
}

uint64_t pprof_stream_id(struct pprof_stream *stream, struct table *ids, const void *key,
			 bool *is_new)
{
	const void *entry = table_add(ids, key, is_new);

	stream->out_of_memory |= !entry;
	return entry ? table_index(ids, entry) + 1 : 0;
}

int pprof_stream_finish(struct pprof_stream *stream, struct error *err)
{
	Pprof__Profile part = PPROF__PROFILE__INIT;

	part.strings = stream->strings.strings.items;
	part.n_strings = stream->strings.strings.count;
	pprof_stream_write(stream, &part);
	if (stream->out_of_memory)
		return error_no_memory(err);
	compress_packed(stream, Z_FINISH);
	return 0;
}
