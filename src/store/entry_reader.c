#include "store/entry_reader.h"

#include "base/sorted.h"

struct sparse_id {
	uint32_t in_file, in_catalog;
};

void entry_reader_init(struct entry_reader *reader, struct catalog *catalog,
		       struct cursor *sections)
{
	*reader = (struct entry_reader){ .catalog = catalog, .sections = sections };
	for (int kind = 0; kind < ENTRY_KIND_COUNT; kind++)
		reader->kinds[kind].sparse = TABLE_OF(struct sparse_id, in_file);
	step_model_init(&reader->steps);
}

static void forget_ids(struct entry_reader *reader)
{
	for (int kind = 0; kind < ENTRY_KIND_COUNT; kind++) {
		array_deinit(&reader->kinds[kind].runs);
		reader->kinds[kind].last_in_runs = 0;
		table_deinit(&reader->kinds[kind].sparse);
	}
}

void entry_reader_deinit(struct entry_reader *reader)
{
	forget_ids(reader);
	step_model_clear(&reader->steps);
	array_deinit(&reader->lines);
}

static uint64_t read_number(struct cursor *cursor, uint64_t max)
{
	const uint64_t value =
		cursor->left && cursor->at[0] < 0x80 ? cursor_u8(cursor) : cursor_uleb(cursor);

	if (value <= max)
		return value;
	cursor_fail(cursor);
	return 0;
}

static uint32_t translate(const struct entry_reader *reader, enum entry_kind kind, uint32_t id)
{
	const struct id_translation *ids = &reader->kinds[kind];
	const struct sparse_id *entry = ids->sparse.count ? table_find(&ids->sparse, &id) : NULL;

	if (entry)
		return entry->in_catalog;
	if (!id || id > ids->last_in_runs)
		return id ? ID_LOST : 0;

	const struct id_run *run =
		&ids->runs.items[sorted_count_up_to(ids->runs.items, ids->runs.count, in_file, id) -
				 1];

	return run->in_catalog + (id - run->in_file);
}

static bool extend_runs(struct id_translation *ids, uint32_t in_catalog)
{
	const struct id_run next = { (uint64_t)ids->last_in_runs + 1, in_catalog };
	const bool continues =
		ids->runs.count && in_catalog - array_last(&ids->runs)->in_catalog ==
					   next.in_file - array_last(&ids->runs)->in_file;

	if (!continues && !array_push(&ids->runs, next))
		return false;
	ids->last_in_runs++;
	return true;
}

static uint32_t read_reference(const struct entry_reader *reader, enum entry_kind kind,
			       struct cursor *cursor)
{
	return translate(reader, kind, read_number(cursor, UINT32_MAX));
}

/* An `id` of 0 takes the next one that is free. */
static void define(struct entry_reader *reader, enum entry_kind kind, uint32_t id,
		   uint32_t in_catalog)
{
	struct id_translation *ids = &reader->kinds[kind];

	if (!id)
		id = ++ids->last_id;
	if (!id || in_catalog == ID_LOST)
		return;

	const bool is_next = id == ids->last_in_runs + 1;

	if (is_next)
		reader->catalog->out_of_memory |= !extend_runs(ids, in_catalog);
	if ((!is_next || ids->sparse.count) && translate(reader, kind, id) != in_catalog) {
		struct sparse_id *entry = table_add(&ids->sparse, &id, NULL);

		reader->catalog->out_of_memory |= !entry;
		if (entry)
			entry->in_catalog = in_catalog;
	}
}

static bool read_step(struct entry_reader *reader, uint32_t after, struct step *step)
{
	struct cursor *picks = &reader->sections[SECTION_STEP_CHOICES];
	struct cursor *spelled = &reader->sections[SECTION_NEW_STEPS];
	struct step_choices *choices = step_model_after(&reader->steps, after);
	const uint8_t choice = cursor_u8(picks);

	reader->catalog->out_of_memory |= !choices;
	if (!choices || picks->failed || choice > choices->steps.count)
		return false;
	if (choice) {
		*step = choices->steps.items[choice - 1];
		return true;
	}
	*step = (struct step){ .source = read_number(spelled, SOURCE_COUNT - 1) };
	if (frame_source_is_mark(step->source))
		step->reason = read_number(spelled, UINT8_MAX);
	else
		step->location = read_number(spelled, UINT32_MAX);
	reader->catalog->out_of_memory |= !step_choices_learn(choices, *step);
	return !spelled->failed;
}

static uint32_t add_step(struct entry_reader *reader, uint32_t caller, struct step step)
{
	const uint32_t location = translate(reader, ENTRY_LOCATION, step.location);

	if (caller == ID_LOST || location == ID_LOST ||
	    catalog_frame(reader->catalog, caller)->depth >= RECORDING_MAX_DEPTH)
		return ID_LOST;
	if (frame_source_is_mark(step.source))
		return catalog_add_mark(reader->catalog, caller, step.source,
					step.reason < REASON_COUNT ? step.reason : REASON_NONE);
	return location ? catalog_add_frame(reader->catalog, caller, location, step.source)
			: ID_LOST;
}

static uint32_t read_next_stack(struct entry_reader *reader)
{
	struct cursor *cursor = &reader->sections[SECTION_STACKS];
	uint32_t id = read_number(cursor, UINT32_MAX);
	const uint64_t known_count = read_number(cursor, UINT32_MAX);
	const uint64_t count = known_count + read_number(cursor, UINT32_MAX);
	uint32_t stack = translate(reader, ENTRY_FRAME, id);
	struct step step = { 0 };

	for (uint64_t i = 0; i < count && !cursor->failed; i++) {
		id = i < known_count ? id + read_number(cursor, UINT32_MAX - id) : 0;
		if (!read_step(reader, step.location, &step))
			cursor_fail(cursor);
		stack = cursor->failed ? ID_LOST : add_step(reader, stack, step);
		define(reader, ENTRY_FRAME, id, stack);
	}
	return cursor->failed ? ID_LOST : stack;
}

static uint32_t read_stack_reference(struct entry_reader *reader, struct cursor *cursor)
{
	const uint32_t code = read_number(cursor, UINT32_MAX);

	if (code == STACK_FOLLOWS)
		return read_next_stack(reader);
	return code ? translate(reader, ENTRY_FRAME, code - 1) : 0;
}

static void read_build_id(struct cursor *cursor, struct build_id *build_id)
{
	*build_id = (struct build_id){ .size = read_number(cursor, BUILD_ID_MAX) };

	const void *bytes = cursor_take(cursor, build_id->size);

	if (bytes)
		memcpy(build_id->bytes, bytes, build_id->size);
}

bool entry_reader_decode(struct entry_reader *reader, const struct field *field,
			 struct cursor *cursor, void *object)
{
	uint32_t id;

	switch (field->coding) {
	case CODING_NUMBER:
		field_set(field, object, read_number(cursor, field->max));
		return true;
	case CODING_DELTA:
		field_set(field, object,
			  delta_apply(field_get(field, object), read_number(cursor, UINT64_MAX)));
		return true;
	case CODING_BUILD_ID:
		read_build_id(cursor, &((struct module *)object)->build_id);
		return true;
	default:
		id = field->target == ENTRY_FRAME ? read_stack_reference(reader, cursor)
						  : read_reference(reader, field->target, cursor);
		field_set(field, object, id);
		return id != ID_LOST;
	}
}

static void read_strings(struct entry_reader *reader)
{
	for (struct cursor *cursor = &reader->sections[SECTION_STRINGS]; cursor->left;) {
		const uint32_t id = read_number(cursor, UINT32_MAX);
		const char *text = cursor_string(cursor);

		if (!cursor->failed)
			define(reader, ENTRY_STRING, id, catalog_add_string(reader->catalog, text));
	}
}

static uint32_t add_plain_entry(struct entry_reader *reader, enum entry_kind kind,
				union plain_entry entry)
{
	struct catalog *catalog = reader->catalog;

	switch (kind) {
	case ENTRY_MODULE:
		return catalog_add_module(catalog, &entry.module);
	case ENTRY_LOCATION:
		return catalog_add_location(catalog, &entry.location);
	case ENTRY_FUNCTION:
		return catalog_add_function(catalog, &entry.function);
	case ENTRY_THREAD:
		return catalog_add_thread(catalog, &entry.thread);
	default:
		return catalog_add_event_type(catalog, &entry.event_type);
	}
}

static void read_plain_entries(struct entry_reader *reader, enum entry_kind kind)
{
	const struct entry_schema *schema = &entry_schemas[kind];
	union plain_entry entry;

	memset(&entry, 0, sizeof(entry));
	for (struct cursor *cursor = &reader->sections[section_of_entries(kind)]; cursor->left;) {
		const uint32_t id = read_number(cursor, UINT32_MAX);
		bool is_whole = true;

		for (size_t i = 0; i < schema->field_count; i++)
			is_whole &= entry_reader_decode(reader, &schema->fields[i], cursor, &entry);
		define(reader, kind, id,
		       is_whole && !cursor->failed ? add_plain_entry(reader, kind, entry)
						   : ID_LOST);
	}
}

static bool read_lines(struct entry_reader *reader, struct cursor *cursor, uint32_t count)
{
	bool is_whole = count;

	reader->lines.count = 0;
	for (uint32_t i = 0; i < count && !cursor->failed; i++) {
		struct source_line line;

		line.function = read_reference(reader, ENTRY_FUNCTION, cursor);
		line.file = read_reference(reader, ENTRY_STRING, cursor);
		line.line = read_number(cursor, UINT32_MAX);
		is_whole &= line.function && line.function != ID_LOST && line.file != ID_LOST;
		reader->catalog->out_of_memory |= !array_push(&reader->lines, line);
	}
	return is_whole && !cursor->failed && !reader->catalog->out_of_memory;
}

static void read_naming(struct entry_reader *reader, struct cursor *cursor)
{
	struct naming naming = { .location = read_reference(reader, ENTRY_LOCATION, cursor) };

	naming.quality = read_number(cursor, NAMED_BY_DEBUG_INFO);

	const uint64_t offset_in_function = read_number(cursor, UINT64_MAX);

	naming.line_count = read_number(cursor, RECORDING_MAX_DEPTH);
	if (!read_lines(reader, cursor, naming.line_count) || !naming.location ||
	    naming.location == ID_LOST)
		return;
	naming.function_start =
		catalog_location(reader->catalog, naming.location)->address - offset_in_function;
	if (catalog_naming_is_better(reader->catalog, &naming, reader->lines.items[0].file))
		catalog_name_location(reader->catalog, &naming, reader->lines.items);
}

void entry_reader_begin_chunk(struct entry_reader *reader, const struct chunk_place *place)
{
	if (reader->file_catalog != place->catalog) {
		forget_ids(reader);
		reader->file_catalog = place->catalog;
	}
	for (int kind = 0; kind < ENTRY_KIND_COUNT; kind++)
		reader->kinds[kind].last_id = place->ids_before[kind];
	step_model_clear(&reader->steps);
	read_strings(reader);
	for (int kind = ENTRY_MODULE; kind < ENTRY_FRAME; kind++)
		read_plain_entries(reader, kind);
	while (reader->sections[SECTION_NAMINGS].left)
		read_naming(reader, &reader->sections[SECTION_NAMINGS]);
}
