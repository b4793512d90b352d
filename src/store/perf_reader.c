#include "store/perf_reader.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/scope.h"
#include "perf/event_queue.h"
#include "store/perf_events.h"
#include "store/perf_stream.h"

#define QUEUE_CAP ((size_t)96 * 1024 * 1024)
#define RECORDS_PER_READ 4096

struct perf_reader {
	struct perf_header header;
	struct perf_events events;
	struct event_queue *queue;
	const struct perf_event_header *ahead; /* read, and not yet taken */
	uint64_t latest_time, latest_of_last_round;
	struct perf_stream stream;
};

DEFINE_RELEASE(perf_reader)

bool perf_data_is_ahead(struct input *input)
{
	return input_starts_with(input, PERF_MAGIC);
}

const struct perf_kernel *perf_reader_kernel(const struct perf_reader *reader)
{
	return &reader->events.kernel;
}

static bool is_from_kernel(const struct perf_event_header *record)
{
	return record->type < PERF_TOOL_ATTR;
}

static void take_tool_record(struct perf_reader *reader, const struct perf_event_header *record)
{
	if (record->type > PERF_TOOL_LAST_KNOWN)
		reader->header.run->losses[LOSS_UNKNOWN_RECORD]++;
	else
		perf_header_take(&reader->header, record);
}

int perf_reader_open(struct input *input, struct catalog *catalog, struct run *run,
		     struct perf_reader **opened, struct error *err)
{
	AUTO(perf_reader_release) struct perf_reader *reader = calloc(1, sizeof(*reader));

	if (!reader)
		return error_no_memory(err);
	perf_events_init(&reader->events, &reader->header, catalog);
	reader->queue = event_queue_new(QUEUE_CAP);
	if (!reader->queue)
		return error_no_memory(err);
	if (perf_header_read(&reader->header, input, run, err))
		return err->code;
	reader->stream.input = input;
	reader->stream.data_end = reader->header.data_end;
	while ((reader->ahead = perf_stream_next(&reader->stream)) &&
	       !is_from_kernel(reader->ahead))
		take_tool_record(reader, reader->ahead);
	if (reader->header.out_of_memory || reader->stream.out_of_memory)
		return error_no_memory(err);
	if (!reader->header.events.count)
		return error_set(
			err, -EBADMSG,
			"%s is a perf.data stream that names no event; see whether `perf record` failed",
			input->name);
	*opened = take_pointer(reader);
	return 0;
}

void perf_reader_free(struct perf_reader *reader)
{
	if (!reader)
		return;
	perf_stream_deinit(&reader->stream);
	event_queue_free(reader->queue);
	perf_events_deinit(&reader->events);
	perf_header_deinit(&reader->header);
	free(reader);
}

static int release_until(struct perf_reader *reader, uint64_t time, struct error *err)
{
	for (struct queued_record record; event_queue_pop(reader->queue, time, &record);)
		if (perf_events_take(&reader->events, record.tag, record.bytes, err))
			return err->code;
	return 0;
}

/* All of a file's events keep their id in the same place. Records that perf makes up have none. */
static const struct perf_source_event *find_writer(const struct perf_header *header,
						   const struct perf_event_header *record)
{
	const struct perf_source_event *first = header->events.items;
	const uint64_t id = header->events.count > 1 ? perf_record_id(&first->layout, record) : 0;
	const struct perf_source_event *writer = id ? perf_header_find_event(header, id) : first;

	return writer || record->type == PERF_RECORD_SAMPLE ? writer : first;
}

static int enqueue(struct perf_reader *reader, const struct perf_event_header *record,
		   struct error *err)
{
	const struct perf_source_event *writer = find_writer(&reader->header, record);

	if (!writer) {
		reader->header.run->losses[LOSS_UNREADABLE]++;
		return 0;
	}

	/* Where only the samples have times, the file's own order is the best there is. */
	const uint64_t stamp =
		writer->layout.has_trailer ? perf_record_time(&writer->layout, record) : 0;
	const uint64_t time = stamp == UINT64_MAX ? 0 : stamp;

	if (!event_queue_push(reader->queue,
			      &(struct queued_record){ time, record, record->size,
						       writer - reader->header.events.items }))
		return error_no_memory(err);
	reader->latest_time = MAX(reader->latest_time, time);
	return release_until(reader, 0, err);
}

/* A round drains every CPU's ring once, so nothing older than the round before is still to come. */
static int finish_round(struct perf_reader *reader, struct error *err)
{
	const uint64_t settled = reader->latest_of_last_round;

	reader->latest_of_last_round = reader->latest_time;
	return release_until(reader, settled, err);
}

static void warn_of_faults(const struct perf_reader *reader)
{
	const struct input *input = reader->stream.input;

	if (reader->stream.end == PERF_STREAM_DAMAGED) {
		reader->header.run->losses[LOSS_DAMAGED_CHUNK]++;
		log_notice("%s is damaged at byte %" PRIu64
			   "; only the samples before that were read",
			   input->name, input->offset);
	} else if (reader->header.is_unfinished) {
		log_notice(
			"%s is unfinished: perf was killed or is still running; its whole samples were read, but it has no build ids",
			input->name);
	} else if (reader->stream.end == PERF_STREAM_CUT || reader->header.lacks_features) {
		log_notice(
			"%s is cut short; its whole samples were read, but it may lack build ids and names of events",
			input->name);
	}
	if (reader->stream.trace_size)
		log_notice("%s also holds a hardware trace, such as Intel PT, which was skipped",
			   input->name);
}

static int reach_end(struct perf_reader *reader, struct error *err)
{
	if (reader->header.out_of_memory || reader->stream.out_of_memory)
		return error_no_memory(err);
	if (input_check(reader->stream.input, err) || release_until(reader, UINT64_MAX, err) ||
	    perf_events_finish(&reader->events, err))
		return err->code;
	if (reader->stream.trace_size && !reader->events.sample_count)
		return error_set(
			err, -ENOTSUP,
			"%s holds a hardware trace, such as Intel PT, and no samples; turn it into samples with `perf inject --itrace=i100usg --strip`",
			reader->stream.input->name);
	warn_of_faults(reader);
	return 0;
}

int perf_reader_read(struct perf_reader *reader, const struct event_sink *sink, struct error *err)
{
	reader->events.sink = sink;
	for (int i = 0; i < RECORDS_PER_READ; i++) {
		const struct perf_event_header *record =
			reader->ahead ? reader->ahead : perf_stream_next(&reader->stream);

		reader->ahead = NULL;
		if (!record)
			return reach_end(reader, err);
		/* A live pipe may have nothing more for a while. */
		if (record->type == PERF_TOOL_FINISHED_ROUND)
			return finish_round(reader, err) ? err->code : 1;
		if (!is_from_kernel(record))
			take_tool_record(reader, record);
		else if (enqueue(reader, record, err))
			return err->code;
	}
	return 1;
}
