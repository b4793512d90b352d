#include "output/pprof.h"

#include "base/scope.h"
#include "output/pprof_header.h"
#include "output/pprof_labels.h"

/* Frames that are only words. They are numbered after the catalog's locations. */
enum word {
	WORD_GAP,
	WORD_TRUNCATED,
	WORD_BLOCKED,
	WORD_PREEMPTED,
	WORD_COUNT
};

struct function_key {
	uint32_t name, symbol, file; /* the stream's strings */
};

struct module_use {
	bool has_lines;
	uint32_t id, locations;
	uint64_t last_address;
};

struct exporter {
	struct pprof_stream stream;
	const struct view *view;
	struct table functions;
	ARRAY(uint32_t) ids;  /* by location or word; 0 if no sample has it */
	ARRAY(uint32_t) used; /* the reverse, from id 1 on */
	ARRAY(struct module_use) modules;
	ARRAY(uint64_t) stack;
	ARRAY(Pprof__Line) lines;
	ARRAY(Pprof__Line *) line_list;
};

static void exporter_deinit(struct exporter *exporter)
{
	pprof_stream_deinit(&exporter->stream);
	table_deinit(&exporter->functions);
	array_deinit(&exporter->ids);
	array_deinit(&exporter->used);
	array_deinit(&exporter->modules);
	array_deinit(&exporter->stack);
	array_deinit(&exporter->lines);
	array_deinit(&exporter->line_list);
}

static int64_t add_string(struct exporter *exporter, uint32_t catalog_id)
{
	return pprof_stream_string(&exporter->stream,
				   catalog_string(exporter->view->catalog, catalog_id));
}

static void add_line(struct exporter *exporter, struct function_key key, uint32_t number)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;
	Pprof__Line line = PPROF__LINE__INIT;
	bool added = false;

	function.id = line.function =
		pprof_stream_id(&exporter->stream, &exporter->functions, &key, &added);
	function.name = key.name;
	function.symbol = key.symbol;
	function.file = key.file;
	line.line = number;
	if (added)
		pprof_stream_write_item(&exporter->stream, functions, &function);
	if (!array_push(&exporter->lines, line))
		exporter->stream.out_of_memory = true;
}

static void add_word_line(struct exporter *exporter, const char *word)
{
	add_line(exporter, (struct function_key){ pprof_stream_string(&exporter->stream, word) },
		 0);
}

static void describe_code(struct exporter *exporter, uint32_t place, Pprof__Location *message)
{
	const struct view *view = exporter->view;
	const struct location *location = catalog_location(view->catalog, place);
	const struct naming *naming = catalog_naming(view->catalog, place);
	struct module_use *module = &exporter->modules.items[location->module];

	message->mapping = module->id;
	message->address = location->address;
	module->last_address = MAX(module->last_address, location->address);
	if (!naming)
		return;
	for (uint32_t i = view->display.no_inline ? naming->line_count - 1 : 0;
	     i < naming->line_count; i++) {
		const struct source_line *line =
			&view->catalog->lines.items[naming->first_line + i];
		const struct function *function = catalog_function(view->catalog, line->function);
		const bool is_full = view->display.full_names && function->full_name;
		const struct function_key key = {
			add_string(exporter, is_full ? function->full_name : function->name),
			add_string(exporter, function->symbol), add_string(exporter, line->file)
		};

		module->has_lines |= line->file != 0;
		add_line(exporter, key, line->line);
	}
}

static void write_location(struct exporter *exporter, uint32_t place)
{
	static const char *const words[WORD_COUNT] = { "[gap]", "[truncated]", "[blocked]",
						       "[preempted]" };
	const uint32_t first_word = exporter->view->catalog->locations.count;
	Pprof__Location location = PPROF__LOCATION__INIT;

	location.id = exporter->ids.items[place];
	exporter->lines.count = exporter->line_list.count = 0;
	if (place < first_word)
		describe_code(exporter, place, &location);
	else
		add_word_line(exporter, words[place - first_word]);
	array_for_each(line, &exporter->lines)
		if (!array_push(&exporter->line_list, line))
			exporter->stream.out_of_memory = true;
	location.lines = exporter->line_list.items;
	location.n_lines = exporter->line_list.count;
	pprof_stream_write_item(&exporter->stream, locations, &location);
}

static void push_location(struct exporter *exporter, uint32_t place)
{
	const struct catalog *catalog = exporter->view->catalog;
	uint32_t *id = &exporter->ids.items[place];

	if (!*id && array_push(&exporter->used, place)) {
		*id = exporter->used.count;
		if (place < catalog->locations.count)
			exporter->modules.items[catalog_location(catalog, place)->module]
				.locations++;
	}
	if (!*id || !array_push(&exporter->stack, *id))
		exporter->stream.out_of_memory = true;
}

static void trace_stack(struct exporter *exporter, const struct profile_entry *entry)
{
	const struct view *view = exporter->view;
	const uint64_t first_word = view->catalog->locations.count;
	const struct frame *leaf = catalog_frame(view->catalog, entry->stack);

	exporter->stack.count = 0;
	if (view->display.states && entry->state != STATE_RUNNING)
		push_location(exporter,
			      first_word + (entry->state == STATE_BLOCKED ? WORD_BLOCKED
									  : WORD_PREEMPTED));
	for (const struct frame *frame = leaf; frame->depth;
	     frame = catalog_frame(view->catalog, frame->caller)) {
		if (view_hides_frame(view, frame) ||
		    frame_set_hides(view->display.frame_set, view->catalog, frame, leaf))
			continue;
		if (frame->location)
			push_location(exporter, frame->location);
		else
			push_location(exporter,
				      first_word + (frame->source == SOURCE_GAP ? WORD_GAP
										: WORD_TRUNCATED));
	}
}

static void write_sample(struct exporter *exporter, const struct profile_entry *entry)
{
	struct pprof_labels labels;

	trace_stack(exporter, entry);
	pprof_labels_gather(&labels, exporter->view, entry, false);
	pprof_stream_write_sample(&exporter->stream,
				  &(struct pprof_sample){ exporter->stack.items,
							  exporter->stack.count, entry->samples,
							  entry->period, &labels,
							  view_live_bytes(exporter->view, entry) });
}

static void write_mapping(struct exporter *exporter, uint32_t id)
{
	const struct module *module = catalog_module(exporter->view->catalog, id);
	const struct module_use *use = &exporter->modules.items[id];
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;
	char build_id[BUILD_ID_TEXT_SIZE];

	mapping.id = use->id;
	mapping.limit = use->last_address + (use->last_address < UINT64_MAX);
	mapping.file = add_string(exporter, module->path);
	mapping.build_id = pprof_stream_string(&exporter->stream,
					       build_id_format(&module->build_id, build_id));
	mapping.has_functions = true;
	mapping.has_files = mapping.has_lines = use->has_lines;
	mapping.has_inlines = use->has_lines && !exporter->view->display.no_inline;
	pprof_stream_write_item(&exporter->stream, mappings, &mapping);
}

/* Readers take the first mapping for the program, so it is the busiest that is no library. */
static uint32_t find_program(const struct exporter *exporter)
{
	const struct module_use *uses = exporter->modules.items;
	uint32_t program = 0;

	for (uint32_t id = 1; id < exporter->modules.count; id++) {
		const char *name = catalog_module_name(exporter->view->catalog, id);

		if (*name != '[' && !strstr(name, ".so") &&
		    uses[id].locations > (program ? uses[program].locations : 0))
			program = id;
	}
	return program;
}

/* A mapping's id depends on all the samples, and its extent on all its locations. */
static void write_locations_and_mappings(struct exporter *exporter)
{
	struct module_use *uses = exporter->modules.items;
	const uint32_t program = find_program(exporter);
	uint32_t last_id = uses[program].id = !!program;

	for (uint32_t id = 1; id < exporter->modules.count; id++)
		if (uses[id].locations && id != program)
			uses[id].id = ++last_id;
	array_for_each(place, &exporter->used)
		write_location(exporter, *place);
	if (program)
		write_mapping(exporter, program);
	for (uint32_t id = 1; id < exporter->modules.count; id++)
		if (uses[id].id && id != program)
			write_mapping(exporter, id);
}

int pprof_write(FILE *file, const struct view *view, struct error *err)
{
	AUTO(exporter_deinit)
	struct exporter exporter = { .view = view,
				     .functions = TABLE_OF(struct function_key, file) };

	pprof_stream_init(&exporter.stream, file);
	if (exporter.stream.out_of_memory ||
	    !array_extend(&exporter.ids, (size_t)view->catalog->locations.count + WORD_COUNT) ||
	    !array_extend(&exporter.modules, view->catalog->modules.count))
		return error_no_memory(err);
	pprof_header_write(&exporter.stream, view, false);
	array_for_each(stack, &view->stacks)
		write_sample(&exporter, view_entry(view, stack));
	write_locations_and_mappings(&exporter);
	return pprof_stream_finish(&exporter.stream, err);
}
