#include "store/recording_writer.h"

#include <sys/random.h>

#include "base/clock.h"
#include "store/chunk.h"
#include "store/entry_writer.h"

/* What one bad byte can cost, and what a reader holds at a time. */
#define FULL_CHUNK_SIZE ((size_t)1024 * 1024)

struct recording_writer {
	struct output_file *output;
	const struct run *run;
	struct entry_writer entries;
	struct byte_buffer sections[SECTION_COUNT];
	struct byte_buffer section_headers;
	struct chunk_packer packer;
	struct chunk_place place;
	struct sample previous;
	uint64_t written_losses[LOSS_KIND_COUNT];
};

int recording_writer_open(struct output_file *output, const struct catalog *catalog,
			  const struct run *run, struct recording_writer **opened,
			  struct error *err)
{
	AUTO(recording_writer_release) struct recording_writer *writer = calloc(1, sizeof(*writer));
	struct recording_header header = { .version = RECORDING_VERSION };

	if (!writer)
		return error_no_memory(err);
	writer->output = output;
	writer->run = run;
	recording_writer_restart(writer, catalog);
	memcpy(header.magic, RECORDING_MAGIC, sizeof(header.magic));
	if (output_file_write(output, &header, sizeof(header), err))
		return err->code;
	*opened = take_pointer(writer);
	return 0;
}

void recording_writer_free(struct recording_writer *writer)
{
	if (!writer)
		return;
	entry_writer_deinit(&writer->entries);
	for (int type = 0; type < SECTION_COUNT; type++)
		array_deinit(&writer->sections[type]);
	array_deinit(&writer->section_headers);
	chunk_packer_deinit(&writer->packer);
	free(writer);
}

void recording_writer_restart(struct recording_writer *writer, const struct catalog *catalog)
{
	struct chunk_place *place = &writer->place;

	entry_writer_deinit(&writer->entries);
	entry_writer_init(&writer->entries, catalog, writer->sections);
	memset(place->ids_before, 0, sizeof(place->ids_before));
	if (getrandom(&place->catalog, sizeof(place->catalog), GRND_NONBLOCK) < 0)
		place->catalog = clock_read(CLOCK_REALTIME);
}

void recording_writer_forget_stacks(struct recording_writer *writer)
{
	entry_writer_forget_stacks(&writer->entries);
}

static void put_place(struct byte_buffer *out, const struct chunk_place *place)
{
	put_bytes(out, &place->catalog, sizeof(place->catalog));
	put_uleb(out, place->sequence);
	put_uleb(out, place->records_before);
	put_uleb(out, place->record_count);
	put_uleb(out, place->is_last);
	for (int kind = 0; kind < ENTRY_KIND_COUNT; kind++)
		put_uleb(out, place->ids_before[kind]);
}

static void put_run(struct byte_buffer *out, const struct run *run)
{
	put_string(out, run->command, sizeof(run->command));
	put_string(out, run->host, sizeof(run->host));
	put_string(out, run->kernel, sizeof(run->kernel));
	put_string(out, run->cpu_model, sizeof(run->cpu_model));
	put_uleb(out, run->mode);
	put_uleb(out, run->sources);
	put_uleb(out, run->lbr_depth);
	put_uleb(out, run->has_lone_stacks);
	put_uleb(out, run->start_time);
	put_uleb(out, run->start_epoch_time);
}

static void put_progress(struct byte_buffer *out, const struct run *run)
{
	put_uleb(out, run->end_time);
	for (int kind = 0; kind < LOSS_KIND_COUNT; kind++)
		put_uleb(out, run->losses[kind]);
}

static size_t pending_size(const struct recording_writer *writer)
{
	size_t size = 0;

	for (int type = 0; type < SECTION_COUNT; type++)
		size += writer->sections[type].count;
	return size;
}

static void drop_empty_columns(struct recording_writer *writer)
{
	/* The times stay, so that each sample is paid for by at least one byte. */
	for (int i = 1; i < COLUMN_COUNT; i++) {
		struct byte_buffer *column = &writer->sections[column_section(i)];

		if (column->count && !column->items[0] &&
		    memcmp(column->items, column->items + 1, column->count - 1) == 0)
			column->count = 0;
	}
}

static int pack_sections(struct recording_writer *writer, struct error *err)
{
	struct byte_buffer *headers = &writer->section_headers;
	size_t header_ends[SECTION_COUNT];
	bool failed = writer->entries.out_of_memory;

	headers->count = 0;
	for (int type = 0; type < SECTION_COUNT; type++) {
		if (writer->sections[type].count) {
			put_uleb(headers,
				 2U * type + (type == SECTION_BRANCHES ? 0 : SECTION_IS_REQUIRED));
			put_uleb(headers, writer->sections[type].count);
		}
		header_ends[type] = headers->count;
		failed |= writer->sections[type].failed || headers->failed;
	}
	if (failed)
		return error_no_memory(err);
	if (headers->count + pending_size(writer) > CHUNK_MAX_SIZE)
		return error_set(err, -E2BIG, "cannot write %s: one frame's names exceed %zu MB",
				 output_file_name(writer->output), CHUNK_MAX_SIZE >> 20);
	chunk_begin(&writer->packer, headers->count + pending_size(writer));
	for (size_t type = 0, start = 0; type < SECTION_COUNT; start = header_ends[type++]) {
		if (!writer->sections[type].count)
			continue;
		chunk_add(&writer->packer, headers->items + start, header_ends[type] - start);
		chunk_add(&writer->packer, writer->sections[type].items,
			  writer->sections[type].count);
	}
	return chunk_end(&writer->packer) ? 0 : error_no_memory(err);
}

static void start_next_chunk(struct recording_writer *writer)
{
	struct chunk_place *place = &writer->place;

	place->sequence++;
	place->records_before += place->record_count;
	place->record_count = 0;
	for (int kind = 0; kind < ENTRY_KIND_COUNT; kind++)
		place->ids_before[kind] = writer->entries.kinds[kind].last_id;
	for (int type = 0; type < SECTION_COUNT; type++)
		writer->sections[type].count = 0;
	writer->previous = (struct sample){ 0 };
	memcpy(writer->written_losses, writer->run->losses, sizeof(writer->written_losses));
	entry_writer_next_chunk(&writer->entries);
}

static int write_chunk(struct recording_writer *writer, struct error *err)
{
	put_place(&writer->sections[SECTION_PLACE], &writer->place);
	if (powerof2(writer->place.sequence) || writer->place.is_last)
		put_run(&writer->sections[SECTION_RUN], writer->run);
	put_progress(&writer->sections[SECTION_PROGRESS], writer->run);
	drop_empty_columns(writer);
	if (pack_sections(writer, err) ||
	    output_file_write(writer->output, writer->packer.chunk.items,
			      writer->packer.chunk.count, err))
		return err->code;
	start_next_chunk(writer);
	return 0;
}

int recording_writer_add(struct recording_writer *writer, const struct sample *sample,
			 struct error *err)
{
	for (int column = 0; column < COLUMN_COUNT; column++)
		put_uleb(&writer->sections[column_section(column)],
			 entry_writer_encode(&writer->entries, &sample_columns[column], sample,
					     &writer->previous));
	writer->previous = *sample;
	writer->place.record_count++;
	return pending_size(writer) >= FULL_CHUNK_SIZE ? recording_writer_flush(writer, err) : 0;
}

int recording_writer_add_branch(struct recording_writer *writer, const struct branch_count *branch,
				struct error *err)
{
	for (int i = 0; i < BRANCH_FIELD_COUNT; i++)
		put_uleb(&writer->sections[SECTION_BRANCHES],
			 entry_writer_encode(&writer->entries, &branch_fields[i], branch, branch));
	return pending_size(writer) >= FULL_CHUNK_SIZE ? recording_writer_flush(writer, err) : 0;
}

int recording_writer_flush(struct recording_writer *writer, struct error *err)
{
	while (entry_writer_put_naming(&writer->entries))
		if (pending_size(writer) >= 2 * FULL_CHUNK_SIZE && write_chunk(writer, err))
			return err->code;
	if (writer->place.sequence && !pending_size(writer) && !writer->entries.out_of_memory &&
	    !memcmp(writer->written_losses, writer->run->losses, sizeof(writer->written_losses)))
		return 0;
	return write_chunk(writer, err);
}

int recording_writer_finish(struct recording_writer *writer, struct error *err)
{
	/* A report on no samples can then still tell what was waited for. */
	if (!writer->place.records_before && !writer->place.record_count)
		for (uint32_t id = 1; id < writer->entries.catalog->event_types.count; id++)
			entry_writer_refer(&writer->entries, ENTRY_EVENT_TYPE, id);
	if (recording_writer_flush(writer, err))
		return err->code;
	/* A chunk of its own, so that it can tell how many samples the one before it held. */
	writer->place.is_last = true;
	return write_chunk(writer, err);
}
