#include "store/entry_writer.h"

#define IN_TWO_CHUNKS UINT32_MAX
#define IN_AN_OLD_CHUNK 0
#define FIRST_REFRESH 16

void entry_writer_init(struct entry_writer *writer, const struct catalog *catalog,
		       struct byte_buffer *sections)
{
	*writer = (struct entry_writer){ .catalog = catalog, .sections = sections, .chunk = 1 };
	step_model_init(&writer->steps);
}

void entry_writer_deinit(struct entry_writer *writer)
{
	for (int kind = 0; kind < ENTRY_KIND_COUNT; kind++)
		array_deinit(&writer->kinds[kind].by_catalog_id);
	step_model_clear(&writer->steps);
	array_deinit(&writer->path);
	array_deinit(&writer->unnamed);
}

void entry_writer_forget_stacks(struct entry_writer *writer)
{
	writer->kinds[ENTRY_FRAME].by_catalog_id.count = 0;
}

/* It lasts until a higher id of the kind is asked for. NULL means no memory. */
static inline struct written_entry *state_of(struct entry_writer *writer, enum entry_kind kind,
					     uint32_t id)
{
	struct written_entries *entries = &writer->kinds[kind];

	if (array_extend(&entries->by_catalog_id, (size_t)id + 1))
		return &entries->by_catalog_id.items[id];
	writer->out_of_memory = true;
	return NULL;
}

static bool is_at_hand(const struct entry_writer *writer, const struct written_entry *entry)
{
	return entry->chunk == writer->chunk || entry->chunk == IN_TWO_CHUNKS;
}

static void note_copy(struct entry_writer *writer, enum entry_kind kind,
		      struct written_entry *entry)
{
	entry->chunk = entry->id ? IN_TWO_CHUNKS : writer->chunk;
	if (!entry->id)
		entry->id = ++writer->kinds[kind].last_id;
}

static void put_fields(struct entry_writer *writer, enum entry_kind kind, uint32_t id)
{
	const struct entry_schema *schema = &entry_schemas[kind];
	const struct table *table =
		(const void *)((const char *)writer->catalog + schema->table_offset);
	const void *entry = table_at(table, id);
	union plain_entry *previous = &writer->kinds[kind].previous;
	struct byte_buffer *out = &writer->sections[section_of_entries(kind)];

	for (size_t i = 0; i < schema->field_count; i++) {
		const struct field *field = &schema->fields[i];

		if (field->coding == CODING_BUILD_ID) {
			const struct build_id *build_id = &((const struct module *)entry)->build_id;

			put_uleb(out, build_id->size);
			put_bytes(out, build_id->bytes, build_id->size);
		} else {
			put_uleb(out, entry_writer_encode(writer, field, entry, previous));
		}
	}
	memcpy(previous, entry, table->entry_size);
}

static void put_entry(struct entry_writer *writer, enum entry_kind kind, uint32_t id,
		      struct written_entry *entry)
{
	struct byte_buffer *out = &writer->sections[section_of_entries(kind)];

	put_uleb(out, entry->id);
	note_copy(writer, kind, entry);
	if (kind == ENTRY_STRING)
		put_string(out, catalog_string(writer->catalog, id), RECORDING_MAX_STRING);
	else
		put_fields(writer, kind, id);
	if (kind == ENTRY_LOCATION && !array_push(&writer->unnamed, id))
		writer->out_of_memory = true;
}

/* Returns the entry's id in the file. */
static inline uint32_t need(struct entry_writer *writer, enum entry_kind kind, uint32_t id)
{
	struct written_entry *entry = id ? state_of(writer, kind, id) : NULL;

	if (entry && !is_at_hand(writer, entry))
		put_entry(writer, kind, id, entry);
	return entry ? entry->id : 0;
}

/* Returns the step's choice. That is 0 the first time, when the step is spelled out. */
static uint8_t choose_step(struct entry_writer *writer, uint32_t after, struct step step)
{
	struct step_choices *choices = step_model_after(&writer->steps, after);

	for (size_t i = 0; choices && i < choices->steps.count; i++) {
		const struct step *known = &choices->steps.items[i];

		if (known->location == step.location && known->source == step.source &&
		    known->reason == step.reason)
			return i + 1;
	}

	struct byte_buffer *out = &writer->sections[SECTION_NEW_STEPS];

	put_uleb(out, step.source);
	put_uleb(out, frame_source_is_mark(step.source) ? step.reason : step.location);
	if (!choices || !step_choices_learn(choices, step))
		writer->out_of_memory = true;
	return 0;
}

/* `after` is the caller's location. */
static inline uint8_t choose_frame(struct entry_writer *writer, uint32_t after,
				   const struct frame *frame)
{
	const uint64_t locations = (uint64_t)after << 32 | frame->location;
	const uint16_t kind = frame->reason << 8 | frame->source;
	struct recent_step *recent =
		&writer->recent_steps[locations * 0x9e3779b97f4a7c15 >> (64 - RECENT_STEP_BITS)];

	if (recent->locations == locations && recent->kind == kind &&
	    recent->chunk == writer->chunk && recent->choice)
		return recent->choice;

	const struct step step = { need(writer, ENTRY_LOCATION, frame->location), frame->source,
				   frame->reason };

	*recent = (struct recent_step){ locations, writer->chunk, kind,
					choose_step(writer, need(writer, ENTRY_LOCATION, after),
						    step) };
	return recent->choice;
}

/* Writes the frames in `path`, root first. Those that have an id come before those that do not. */
static void put_path(struct entry_writer *writer, uint32_t caller_id, size_t new_count)
{
	struct written_entry *states = writer->kinds[ENTRY_FRAME].by_catalog_id.items;
	struct byte_buffer *out = &writer->sections[SECTION_STACKS];
	struct byte_buffer *choices = &writer->sections[SECTION_STEP_CHOICES];
	uint32_t after = 0;

	put_uleb(out, caller_id);
	put_uleb(out, writer->path.count - new_count);
	put_uleb(out, new_count);
	if (!byte_buffer_reserve(choices, writer->path.count))
		return;

	uint8_t *choice = choices->items + choices->count;

	choices->count += writer->path.count;
	for (size_t left = writer->path.count; left--;) {
		const uint32_t id = writer->path.items[left];
		const struct frame *frame = catalog_frame(writer->catalog, id);

		if (states[id].id)
			put_uleb(out, states[id].id - caller_id);
		note_copy(writer, ENTRY_FRAME, &states[id]);
		*choice++ = choose_frame(writer, after, frame);
		after = frame->location;
		caller_id = states[id].id;
	}
}

static uint64_t need_stack(struct entry_writer *writer, uint32_t id)
{
	if (!id || !state_of(writer, ENTRY_FRAME, id))
		return 0;

	/* A caller's id is lower than its callee's, so all of them have a state by now. */
	const struct written_entry *states = writer->kinds[ENTRY_FRAME].by_catalog_id.items;
	size_t count = 0, new_count = 0;

	if (is_at_hand(writer, &states[id]))
		return (uint64_t)states[id].id + 1;
	writer->path.count = 0;
	if (!array_reserve(&writer->path, catalog_frame(writer->catalog, id)->depth)) {
		writer->out_of_memory = true;
		return 0;
	}
	for (; id && !is_at_hand(writer, &states[id]);
	     id = catalog_frame(writer->catalog, id)->caller) {
		new_count += !states[id].id;
		writer->path.items[count++] = id;
	}
	writer->path.count = count;
	put_path(writer, states[id].id, new_count);
	return STACK_FOLLOWS;
}

uint64_t entry_writer_refer(struct entry_writer *writer, enum entry_kind kind, uint32_t id)
{
	return kind == ENTRY_FRAME ? need_stack(writer, id) : need(writer, kind, id);
}

static void put_naming(struct entry_writer *writer, const struct naming *naming)
{
	const uint64_t address = catalog_location(writer->catalog, naming->location)->address;
	struct byte_buffer *out = &writer->sections[SECTION_NAMINGS];

	put_uleb(out, need(writer, ENTRY_LOCATION, naming->location));
	put_uleb(out, naming->quality);
	put_uleb(out, address - naming->function_start);
	put_uleb(out, naming->line_count);
	for (uint32_t i = 0; i < naming->line_count; i++) {
		const struct source_line *line =
			&writer->catalog->lines.items[naming->first_line + i];

		put_uleb(out, need(writer, ENTRY_FUNCTION, line->function));
		put_uleb(out, need(writer, ENTRY_STRING, line->file));
		put_uleb(out, line->line);
	}
}

/* The next location that earlier chunks hold, and that has been named anew since. 0 if none. */
static uint32_t next_renamed(struct entry_writer *writer)
{
	const struct catalog *catalog = writer->catalog;

	while (writer->namings_seen < catalog->namings.count) {
		const size_t naming = writer->namings_seen++;
		const uint32_t location = catalog->namings.items[naming].location;
		const struct written_entry *entry = state_of(writer, ENTRY_LOCATION, location);

		if (entry && entry->id && entry->chunk != writer->chunk &&
		    catalog_location(catalog, location)->naming == naming)
			return location;
	}
	return 0;
}

bool entry_writer_put_naming(struct entry_writer *writer)
{
	const uint32_t location = writer->unnamed.count
					  ? writer->unnamed.items[--writer->unnamed.count]
					  : next_renamed(writer);
	const struct naming *naming = catalog_naming(writer->catalog, location);
	const size_t unnamed_count = writer->unnamed.count;

	if (naming)
		put_naming(writer, naming);
	writer->unnamed.count = unnamed_count; /* in case that defined the location again */
	return location;
}

/*
 * One bad disk block can take both copies of an entry. Whatever is still in use is therefore stored
 * once more after chunk 16, 64, 256 and so on, so that the loss has an end.
 */
static bool is_time_to_refresh(uint32_t chunk)
{
	return chunk >= FIRST_REFRESH && powerof2(chunk) && __builtin_ctz(chunk) % 2 == 0;
}

void entry_writer_next_chunk(struct entry_writer *writer)
{
	for (int kind = 0; kind < ENTRY_KIND_COUNT; kind++) {
		memset(&writer->kinds[kind].previous, 0, sizeof(union plain_entry));
		if (is_time_to_refresh(writer->chunk))
			array_for_each(entry, &writer->kinds[kind].by_catalog_id)
				entry->chunk = IN_AN_OLD_CHUNK;
	}
	step_model_clear(&writer->steps);
	writer->chunk++;
}
