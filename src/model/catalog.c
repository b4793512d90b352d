#include "model/catalog.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "base/tree.h"
#include "model/branch_count.h"

_Static_assert(SOURCE_COUNT <= 13 && REASON_COUNT <= 32, "widen the bits of struct frame");
_Static_assert(sizeof(struct frame) == 12, "a frame is its own key, and so has no padding");

#define FRAME_TABLE ((struct table){ sizeof(struct frame), sizeof(struct frame) })

/* Id 0 is the entry whose members are all zero. */
static bool reserve_none(struct table *table)
{
	char key[sizeof(struct module)];

	memset(key, 0, sizeof(key));
	return table_add(table, key, NULL);
}

struct catalog *catalog_new(void)
{
	struct catalog *catalog = calloc(1, sizeof(*catalog));

	if (!catalog)
		return NULL;
	catalog->modules = TABLE_OF(struct module, variant);
	catalog->locations = TABLE_OF(struct location, precision);
	catalog->functions = TABLE_OF(struct function, module);
	catalog->frames = FRAME_TABLE;
	catalog->threads = TABLE_OF(struct thread, host);
	catalog->event_types = TABLE_OF(struct event_type, unit);
	catalog->branches = TABLE_OF(struct branch_count, run_end);
	if (string_pool_init(&catalog->strings) && reserve_none(&catalog->modules) &&
	    reserve_none(&catalog->locations) && reserve_none(&catalog->functions) &&
	    reserve_none(&catalog->frames) && reserve_none(&catalog->threads) &&
	    reserve_none(&catalog->event_types) &&
	    array_push(&catalog->namings, (struct naming){ 0 }))
		return catalog;
	catalog_free(catalog);
	return NULL;
}

void catalog_free(struct catalog *catalog)
{
	if (!catalog)
		return;
	string_pool_deinit(&catalog->strings);
	table_deinit(&catalog->modules);
	table_deinit(&catalog->locations);
	table_deinit(&catalog->functions);
	table_deinit(&catalog->frames);
	table_deinit(&catalog->threads);
	table_deinit(&catalog->event_types);
	table_deinit(&catalog->branches);
	array_deinit(&catalog->namings);
	array_deinit(&catalog->lines);
	free(catalog);
}

uint32_t catalog_add_text(struct catalog *catalog, const char *text, size_t length)
{
	uint32_t id = 0;

	if (!string_pool_add(&catalog->strings, text, length, &id))
		catalog->out_of_memory = true;
	return id;
}

uint32_t catalog_add_string(struct catalog *catalog, const char *text)
{
	return catalog_add_text(catalog, text, strlen(text));
}

static uint32_t add(struct catalog *catalog, struct table *table, const void *key)
{
	const void *entry = table_add(table, key, NULL);

	if (entry)
		return table_index(table, entry);
	catalog->out_of_memory = true;
	return 0;
}

uint32_t catalog_add_module(struct catalog *catalog, const struct module *module)
{
	return add(catalog, &catalog->modules, module);
}

uint32_t catalog_add_location(struct catalog *catalog, const struct location *location)
{
	const uint32_t id = add(catalog, &catalog->locations, location);

	if (id >> FRAME_LOCATION_BITS == 0)
		return id;
	catalog->out_of_memory = true;
	return 0;
}

uint32_t catalog_add_function(struct catalog *catalog, const struct function *function)
{
	return add(catalog, &catalog->functions, function);
}

uint32_t catalog_add_thread(struct catalog *catalog, const struct thread *thread)
{
	return add(catalog, &catalog->threads, thread);
}

uint32_t catalog_add_event_type(struct catalog *catalog, const struct event_type *type)
{
	return add(catalog, &catalog->event_types, type);
}

static uint32_t extend_stack(struct catalog *catalog, struct frame frame)
{
	frame = frame_under(catalog_frame(catalog, frame.caller), frame);

	const uint32_t stack =
		tree_add_sized(&catalog->frames, &frame, sizeof(frame), sizeof(frame));

	if (!stack)
		catalog->out_of_memory = true;
	return stack;
}

uint32_t catalog_add_frame(struct catalog *catalog, uint32_t caller, uint32_t location,
			   enum frame_source source)
{
	return extend_stack(catalog, (struct frame){ caller, location, source });
}

uint32_t catalog_add_mark(struct catalog *catalog, uint32_t caller, enum frame_source mark,
			  enum break_reason reason)
{
	return extend_stack(catalog, (struct frame){ caller, 0, mark, reason });
}

struct frame *catalog_add_branch(struct catalog *catalog, uint32_t count)
{
	struct frame *frames = table_add_unlisted(&catalog->frames, count);

	catalog->out_of_memory |= !frames;
	return frames;
}

struct table catalog_take_frames(struct catalog *catalog)
{
	const struct table taken = catalog->frames;
	struct table fresh = FRAME_TABLE;

	if (!reserve_none(&fresh)) {
		table_deinit(&fresh);
		catalog->out_of_memory = true;
		return fresh;
	}
	catalog->frames = fresh;
	return taken;
}

bool catalog_naming_is_better(const struct catalog *catalog, const struct naming *offered,
			      bool has_file)
{
	const struct naming *present = catalog_naming(catalog, offered->location);

	if (!present)
		return true;
	if (offered->quality != present->quality)
		return offered->quality > present->quality;
	if (has_file != !!catalog->lines.items[present->first_line].file)
		return has_file;
	return offered->quality == NAMED_BY_ADDRESS && offered->function_start &&
	       !present->function_start;
}

void catalog_name_location(struct catalog *catalog, const struct naming *naming,
			   const struct source_line *lines)
{
	struct location *location = table_at(&catalog->locations, naming->location);
	struct naming stored = *naming;

	stored.first_line = catalog->lines.count;
	if (!array_reserve(&catalog->lines, stored.line_count) ||
	    !array_push(&catalog->namings, stored)) {
		catalog->out_of_memory = true;
		return;
	}
	memcpy(catalog->lines.items + stored.first_line, lines, stored.line_count * sizeof(*lines));
	catalog->lines.count += stored.line_count;
	location->naming = catalog->namings.count - 1;
}

bool catalog_has_many_hosts(const struct catalog *catalog)
{
	for (uint32_t id = 2; id < catalog->threads.count; id++)
		if (catalog_thread(catalog, id)->host != catalog_thread(catalog, 1)->host)
			return true;
	return false;
}

const char *catalog_module_name(const struct catalog *catalog, uint32_t module)
{
	return text_file_name(catalog_string(catalog, catalog_module(catalog, module)->path));
}

const char *build_id_format(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE])
{
	text[0] = '\0';
	for (size_t i = 0; i < id->size; i++)
		snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
	return text;
}
