#include "store/recording_reader.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/scope.h"
#include "store/chunk.h"
#include "store/entry_reader.h"

struct recording_reader {
	struct input *input;
	struct run *run;
	struct chunk_scanner scanner;
	struct entry_reader entries;

	struct cursor sections[SECTION_COUNT];
	struct chunk_place place;
	bool has_chunk; /* whose entries and samples are still to be read */

	uint64_t next_sequence, next_record;
	uint64_t counted_stretches;
	uint64_t recorded_losses[LOSS_KIND_COUNT], reading_losses[LOSS_KIND_COUNT];
};

DEFINE_RELEASE(recording_reader)

bool recording_is_ahead(struct input *input)
{
	return input_starts_with(input, RECORDING_MAGIC);
}

void recording_reader_free(struct recording_reader *reader)
{
	if (!reader)
		return;
	chunk_scanner_deinit(&reader->scanner);
	entry_reader_deinit(&reader->entries);
	free(reader);
}

/* Returns 1 if the chunk is made of whole sections, 0 if not, or a negative errno. */
static int split_sections(struct recording_reader *reader, struct error *err)
{
	struct cursor content =
		cursor_over(reader->scanner.content.items, reader->scanner.content.count);

	memset(reader->sections, 0, sizeof(reader->sections));
	while (content.left) {
		const uint64_t tag = cursor_uleb(&content);
		const struct cursor section = cursor_slice(&content, cursor_uleb(&content));

		if (content.failed)
			return 0;
		if (tag / 2 < SECTION_COUNT)
			reader->sections[tag / 2] = section;
		else if (tag & SECTION_IS_REQUIRED)
			return error_set(
				err, -ENOTSUP,
				"%s needs section type %" PRIu64
				", which this version does not know; read it with a newer lbrstack",
				reader->input->name, tag / 2);
		else
			reader->reading_losses[LOSS_UNKNOWN_RECORD]++;
	}
	return 1;
}

static bool read_place(struct recording_reader *reader)
{
	struct cursor *cursor = &reader->sections[SECTION_PLACE];
	struct chunk_place place = { .catalog = cursor_u64(cursor) };

	place.sequence = cursor_uleb(cursor);
	place.records_before = cursor_uleb(cursor);
	place.record_count = cursor_uleb(cursor);
	place.is_last = cursor_uleb(cursor);
	for (int kind = 0; kind < ENTRY_KIND_COUNT; kind++)
		place.ids_before[kind] = cursor_uleb(cursor);
	if (cursor->failed || place.sequence < reader->next_sequence ||
	    place.records_before < reader->next_record ||
	    place.record_count > reader->sections[SECTION_TIME].left)
		return false;
	reader->place = place;
	return true;
}

static void read_text(struct cursor *cursor, char *text, size_t size)
{
	snprintf(text, size, "%s", cursor_string(cursor));
}

static void read_run(struct cursor *cursor, struct run *run)
{
	read_text(cursor, run->command, sizeof(run->command));
	read_text(cursor, run->host, sizeof(run->host));
	read_text(cursor, run->kernel, sizeof(run->kernel));
	read_text(cursor, run->cpu_model, sizeof(run->cpu_model));

	const uint64_t mode = cursor_uleb(cursor);

	if (mode > MODE_WALL)
		cursor_fail(cursor);
	else
		run->mode = mode;
	run->sources = cursor_uleb(cursor) & UNWIND_SOURCES;
	run->lbr_depth = cursor_uleb(cursor);
	run->has_lone_stacks = cursor_uleb(cursor);
	run->start_time = cursor_uleb(cursor);
	run->start_epoch_time = cursor_uleb(cursor);
}

static void read_progress(struct recording_reader *reader, struct cursor *cursor)
{
	reader->run->end_time = cursor_uleb(cursor);
	for (int kind = 0; kind < LOSS_KIND_COUNT && cursor->left; kind++)
		reader->recorded_losses[kind] = cursor_uleb(cursor);
}

/* Returns 1 once a chunk is ready, 0 at the end of the input, or a negative errno. */
static int load_chunk(struct recording_reader *reader, struct error *err)
{
	const struct chunk_place *place = &reader->place;

	do {
		int status = chunk_scan(&reader->scanner, reader->input, err);

		if (status <= 0)
			return status;
		status = split_sections(reader, err);
		if (status < 0)
			return status;
		reader->has_chunk = status && read_place(reader);
	} while (!reader->has_chunk);

	reader->reading_losses[LOSS_DAMAGED_CHUNK] += place->sequence - reader->next_sequence;
	reader->reading_losses[LOSS_UNREADABLE] += place->records_before - reader->next_record;
	reader->counted_stretches = reader->scanner.damaged_stretches;
	reader->next_sequence = place->sequence + 1;
	reader->next_record = place->records_before + place->record_count;
	if (reader->sections[SECTION_RUN].left)
		read_run(&reader->sections[SECTION_RUN], reader->run);
	if (reader->sections[SECTION_PROGRESS].left)
		read_progress(reader, &reader->sections[SECTION_PROGRESS]);
	return 1;
}

static bool is_malformed(const struct recording_reader *reader)
{
	for (int type = 0; type < SECTION_COUNT; type++)
		if (reader->sections[type].failed)
			return true;
	return false;
}

static int read_samples(struct recording_reader *reader, const struct sample_sink *sink,
			struct error *err)
{
	uint8_t present[COLUMN_COUNT];
	size_t present_count = 0;
	struct sample sample = { 0 };

	for (int column = 0; column < COLUMN_COUNT; column++)
		if (reader->sections[column_section(column)].left)
			present[present_count++] = column;
	for (uint64_t i = 0; i < reader->place.record_count; i++) {
		bool is_whole = true;

		for (size_t j = 0; j < present_count; j++) {
			struct cursor *column = &reader->sections[column_section(present[j])];

			is_whole &= entry_reader_decode(
				&reader->entries, &sample_columns[present[j]], column, &sample);
			is_whole &= !column->failed;
		}
		if (reader->entries.catalog->out_of_memory)
			return error_no_memory(err);
		if (!is_whole)
			reader->reading_losses[LOSS_UNREADABLE]++;
		else if (sink->take(sink->context, &sample, err))
			return err->code;
	}
	return 0;
}

static void read_branches(struct recording_reader *reader)
{
	for (struct cursor *cursor = &reader->sections[SECTION_BRANCHES]; cursor->left;) {
		struct branch_count branch = { 0 };
		bool is_whole = true;

		for (int i = 0; i < BRANCH_FIELD_COUNT; i++)
			is_whole &= entry_reader_decode(&reader->entries, &branch_fields[i], cursor,
							&branch);
		if (is_whole && !cursor->failed && branch.sums.count)
			catalog_count_branch(reader->entries.catalog, &branch);
	}
}

static void publish_losses(struct recording_reader *reader)
{
	for (int kind = 0; kind < LOSS_KIND_COUNT; kind++)
		reader->run->losses[kind] =
			reader->recorded_losses[kind] + reader->reading_losses[kind];
}

static int reach_end(struct recording_reader *reader)
{
	const uint64_t *losses = reader->reading_losses;
	const char *name = reader->input->name;

	if (losses[LOSS_DAMAGED_CHUNK])
		log_notice("%s is damaged: %" PRIu64 " chunks and %" PRIu64
			   " samples could not be read; the rest is sound",
			   name, losses[LOSS_DAMAGED_CHUNK], losses[LOSS_UNREADABLE]);
	if (!reader->place.is_last)
		log_notice(
			"%s is unfinished: its recorder was killed or is still running, or the file was cut; its end may be missing",
			name);
	if (losses[LOSS_UNKNOWN_RECORD])
		log_notice("%s holds parts that only a newer lbrstack can show", name);
	/* No later chunk tells how much the last stretch held. */
	reader->reading_losses[LOSS_DAMAGED_CHUNK] +=
		reader->scanner.damaged_stretches - reader->counted_stretches;
	publish_losses(reader);
	return 0;
}

int recording_reader_read(struct recording_reader *reader, const struct sample_sink *sink,
			  struct error *err)
{
	if (!reader->has_chunk) {
		const int status = load_chunk(reader, err);

		if (status <= 0)
			return status ? status : reach_end(reader);
	}
	reader->has_chunk = false;
	entry_reader_begin_chunk(&reader->entries, &reader->place);
	read_branches(reader);
	if (reader->entries.catalog->out_of_memory)
		return error_no_memory(err);
	if (read_samples(reader, sink, err))
		return err->code;
	reader->reading_losses[LOSS_DAMAGED_CHUNK] += is_malformed(reader);
	publish_losses(reader);
	return reader->place.is_last ? reach_end(reader) : 1;
}

static int read_file_header(struct input *input, struct error *err)
{
	struct cursor header = input_peek(input, sizeof(struct recording_header));

	cursor_take(&header, strlen(RECORDING_MAGIC));

	const uint32_t version = cursor_u32(&header);

	if (input_check(input, err))
		return err->code;
	if (header.failed)
		return error_set(err, -EBADMSG, "%s ends inside its header; record it again",
				 input->name);
	if (version != RECORDING_VERSION)
		return error_set(
			err, -ENOTSUP,
			"%s has format version %u, and this lbrstack reads version %d; read it with a newer lbrstack",
			input->name, version, RECORDING_VERSION);
	input_skip(input, sizeof(struct recording_header));
	return 0;
}

int recording_reader_open(struct input *input, struct catalog *catalog, struct run *run,
			  struct recording_reader **opened, struct error *err)
{
	AUTO(recording_reader_release) struct recording_reader *reader = calloc(1, sizeof(*reader));

	if (!reader)
		return error_no_memory(err);
	reader->input = input;
	reader->run = run;
	entry_reader_init(&reader->entries, catalog, reader->sections);
	if (read_file_header(input, err) || load_chunk(reader, err) < 0)
		return err->code;
	*opened = take_pointer(reader);
	return 0;
}

int recording_read_names(struct input *input, struct catalog *catalog, struct error *err)
{
	AUTO(recording_reader_release) struct recording_reader *reader = NULL;
	struct run run = { 0 };

	if (recording_reader_open(input, catalog, &run, &reader, err))
		return err->code;
	while (reader->has_chunk) {
		reader->has_chunk = false;
		entry_reader_begin_chunk(&reader->entries, &reader->place);
		if (load_chunk(reader, err) < 0)
			return err->code;
	}
	return catalog->out_of_memory ? error_no_memory(err) : 0;
}
