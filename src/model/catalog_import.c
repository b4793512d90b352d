#include "model/catalog_import.h"

#include "base/scope.h"

void catalog_import_deinit(struct catalog_import *import)
{
	array_deinit(&import->strings.ids);
	array_deinit(&import->modules.ids);
	array_deinit(&import->locations.ids);
	array_deinit(&import->functions.ids);
	array_deinit(&import->frames.ids);
	array_deinit(&import->threads.ids);
	array_deinit(&import->event_types.ids);
	array_deinit(&import->path);
}

static uint32_t recall(const struct id_map *map, uint32_t id)
{
	return id < map->ids.count ? map->ids.items[id] : 0;
}

static uint32_t remember(struct catalog_import *import, struct id_map *map, uint32_t id,
			 uint32_t copy)
{
	if (!array_extend(&map->ids, (size_t)id + 1)) {
		import->to->out_of_memory = true;
		return 0;
	}
	return map->ids.items[id] = copy;
}

uint32_t catalog_import_string(struct catalog_import *import, uint32_t id)
{
	const uint32_t known = recall(&import->strings, id);

	if (known || !id)
		return known;
	return remember(import, &import->strings, id,
			catalog_add_string(import->to, catalog_string(import->from, id)));
}

uint32_t catalog_import_module(struct catalog_import *import, uint32_t id)
{
	const uint32_t known = recall(&import->modules, id);

	if (known || !id)
		return known;

	struct module module = *catalog_module(import->from, id);

	module.path = catalog_import_string(import, module.path);
	return remember(import, &import->modules, id, catalog_add_module(import->to, &module));
}

static uint32_t import_function(struct catalog_import *import, uint32_t id)
{
	const uint32_t known = recall(&import->functions, id);

	if (known || !id)
		return known;

	struct function function = *catalog_function(import->from, id);

	function.name = catalog_import_string(import, function.name);
	function.full_name = catalog_import_string(import, function.full_name);
	function.symbol = catalog_import_string(import, function.symbol);
	function.module = catalog_import_module(import, function.module);
	return remember(import, &import->functions, id,
			catalog_add_function(import->to, &function));
}

static void import_naming(struct catalog_import *import, uint32_t location, uint32_t copy)
{
	const struct naming *offered = catalog_naming(import->from, location);

	if (!offered || !copy)
		return;

	const struct source_line *originals = &import->from->lines.items[offered->first_line];
	struct naming naming = *offered;

	naming.location = copy;
	if (!catalog_naming_is_better(import->to, &naming, originals[0].file))
		return;

	AUTO_FREE struct source_line *lines = calloc(naming.line_count, sizeof(*lines));

	if (!lines) {
		import->to->out_of_memory = true;
		return;
	}
	for (uint32_t i = 0; i < naming.line_count; i++) {
		lines[i] = originals[i];
		lines[i].function = import_function(import, lines[i].function);
		lines[i].file = catalog_import_string(import, lines[i].file);
	}
	catalog_name_location(import->to, &naming, lines);
}

uint32_t catalog_import_location(struct catalog_import *import, uint32_t id)
{
	const uint32_t known = recall(&import->locations, id);

	if (known || !id)
		return known;

	struct location location = *catalog_location(import->from, id);

	location.module = catalog_import_module(import, location.module);

	const uint32_t copy = catalog_add_location(import->to, &location);

	import_naming(import, id, copy);
	return remember(import, &import->locations, id, copy);
}

static struct frame old_frame(const struct catalog_import *import, uint32_t id)
{
	return *(const struct frame *)table_at(import->taken_frames ?: &import->from->frames, id);
}

uint32_t catalog_import_stack(struct catalog_import *import, uint32_t id)
{
	import->path.count = 0;
	for (; id && !recall(&import->frames, id); id = old_frame(import, id).caller) {
		if (!array_push(&import->path, id)) {
			import->to->out_of_memory = true;
			return 0;
		}
	}

	uint32_t copy = recall(&import->frames, id);

	while (import->path.count) {
		id = import->path.items[--import->path.count];

		const struct frame frame = old_frame(import, id);

		if (frame_source_is_mark(frame.source))
			copy = catalog_add_mark(import->to, copy, frame.source, frame.reason);
		else
			copy = catalog_add_frame(import->to, copy,
						 catalog_import_location(import, frame.location),
						 frame.source);
		remember(import, &import->frames, id, copy);
	}
	return copy;
}

uint32_t catalog_import_thread(struct catalog_import *import, uint32_t id)
{
	const uint32_t known = recall(&import->threads, id);

	if (known || !id)
		return known;

	struct thread thread = *catalog_thread(import->from, id);

	thread.comm = catalog_import_string(import, thread.comm);
	thread.process_comm = catalog_import_string(import, thread.process_comm);
	thread.cgroup = catalog_import_string(import, thread.cgroup);
	thread.host = catalog_import_string(import, thread.host);
	return remember(import, &import->threads, id, catalog_add_thread(import->to, &thread));
}

uint32_t catalog_import_event_type(struct catalog_import *import, uint32_t id)
{
	const uint32_t known = recall(&import->event_types, id);

	if (known || !id)
		return known;

	struct event_type type = *catalog_event_type(import->from, id);

	type.name = catalog_import_string(import, type.name);
	return remember(import, &import->event_types, id,
			catalog_add_event_type(import->to, &type));
}

bool catalog_import_sample(struct catalog_import *import, struct sample *sample)
{
	sample->event_type = catalog_import_event_type(import, sample->event_type);
	sample->thread = catalog_import_thread(import, sample->thread);
	sample->stack = catalog_import_stack(import, sample->stack);
	sample->precise_location = catalog_import_location(import, sample->precise_location);
	sample->waker = catalog_import_thread(import, sample->waker);
	sample->waker_stack = catalog_import_stack(import, sample->waker_stack);
	for (int method = 0; method < LONE_METHOD_COUNT; method++)
		sample->lone_stacks[method] =
			catalog_import_stack(import, sample->lone_stacks[method]);
	return !import->to->out_of_memory;
}
