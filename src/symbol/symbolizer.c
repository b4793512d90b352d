#include "symbol/symbolizer.h"

#include "base/clock.h"
#include "binary/elf_section.h"
#include "binary/image_search.h"
#include "symbol/elf_names.h"
#include "symbol/finding.h"
#include "symbol/jit_names.h"
#include "symbol/kernel_names.h"

#define QUALITY_COUNT (NAMED_BY_DEBUG_INFO + 1)

struct symbolizer {
	struct image_store *images;
	const char *const *debug_dirs;
	bool server_is_due; /* it may be used, and has not been set up yet */
	struct debug_server *server;
	struct kernel_names kernel;
	struct jit_names *jit;

	/* Of the current catalog. */
	struct table modules;		     /* of struct module_files */
	uint32_t tried_count[QUALITY_COUNT]; /* of locations, from the first */
};

typedef ARRAY(struct query) query_list;

/* How hard to try. */
struct effort {
	enum naming_quality wanted;
	bool may_download;
	uint64_t deadline;
};

struct symbolizer *symbolizer_new(struct image_store *images,
				  const struct symbolizer_options *options)
{
	AUTO_FREE struct symbolizer *symbolizer = malloc(sizeof(*symbolizer));

	if (!symbolizer)
		return NULL;
	*symbolizer = (struct symbolizer){ .images = images,
					   .debug_dirs = options->debug_dirs,
					   .server_is_due = options->use_debuginfod,
					   .jit = jit_names_new(options->sysroot),
					   .modules = TABLE_OF(struct module_files, module) };
	return symbolizer->jit ? take_pointer(symbolizer) : NULL;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	symbolizer_forget(symbolizer);
	jit_names_free(symbolizer->jit);
	kernel_names_deinit(&symbolizer->kernel);
	debug_server_free(symbolizer->server);
	free(symbolizer);
}

void symbolizer_forget(struct symbolizer *symbolizer)
{
	table_for_each(struct module_files, files, &symbolizer->modules)
		module_files_deinit(files);
	table_deinit(&symbolizer->modules);
	memset(symbolizer->tried_count, 0, sizeof(symbolizer->tried_count));
	jit_names_forget(symbolizer->jit);
}

static struct debug_server *get_server(struct symbolizer *symbolizer)
{
	if (symbolizer->server_is_due)
		symbolizer->server = debug_server_new();
	symbolizer->server_is_due = false;
	return symbolizer->server;
}

static enum naming_quality quality_of(const struct catalog *catalog, uint32_t location)
{
	const struct naming *naming = catalog_naming(catalog, location);

	return naming ? naming->quality : NAMED_BY_ADDRESS;
}

static int compare_queries(const void *left, const void *right)
{
	const struct query *a = left, *b = right;

	if (a->module != b->module)
		return COMPARE(a->module, b->module);
	return a->address != b->address ? COMPARE(a->address, b->address)
					: COMPARE(a->location, b->location);
}

/* For a file that was missing when it was sampled. Returns the queries that lie in its code. */
static struct query_batch offsets_to_addresses(const struct image *binary,
					       struct query_batch queries)
{
	struct query_batch found = { queries.items, 0 };

	array_for_each(query, &queries)
		if (binary && image_mapping_address(binary, query->address, 1, &query->address))
			found.items[found.count++] = *query;
	array_sort(&found, compare_queries);
	return found;
}

static void name_in_file(struct symbolizer *symbolizer, struct catalog *catalog,
			 struct query_batch queries, const struct effort *effort)
{
	const uint32_t id = queries.items[0].module;
	struct debug_places places = { .folders = symbolizer->debug_dirs };
	struct open_module module = {
		.files = table_add(&symbolizer->modules, &id, NULL),
		.catalog = catalog,
		.path = catalog_string(catalog, catalog_module(catalog, id)->path),
		.binary = image_store_find(symbolizer->images, catalog, id),
		.places = &places,
		.server = effort->may_download ? get_server(symbolizer) : NULL,
	};

	places.root_count = image_store_roots(symbolizer->images, &places.roots);
	if (catalog_module(catalog, id)->kind == MODULE_BY_OFFSET)
		queries = offsets_to_addresses(module.binary, queries);
	catalog->out_of_memory |= !module.files;
	if (module.files && queries.count) {
		open_module_prepare(&module);
		elf_names_offer(&module, queries, effort->wanted);
	}
}

static void name_in_vmlinux(struct symbolizer *symbolizer, struct catalog *catalog,
			    struct query_batch queries, enum naming_quality wanted)
{
	const uint32_t id = queries.items[0].module;
	const uint64_t text_start = kernel_text_start(catalog_module(catalog, id));
	const struct debug_places places = { .folders = symbolizer->debug_dirs };
	struct open_module module = { .files = table_add(&symbolizer->modules, &id, NULL),
				      .catalog = catalog,
				      .path = "vmlinux",
				      .places = &places };

	catalog->out_of_memory |= !module.files;
	if (!module.files || !text_start)
		return;
	open_module_prepare(&module);
	if (!module.files->debug.image)
		return;
	module.shift = text_start - elf_first_code_address(image_elf(module.files->debug.image));
	array_for_each(query, &queries)
		query->address -= module.shift;
	array_sort(&queries, compare_queries);
	elf_names_offer(&module, queries, wanted);
}

/* A kernel's DWARF takes seconds to read, so it is sought only in folders that the user names. */
static void name_in_kernel(struct symbolizer *symbolizer, struct catalog *catalog,
			   struct query_batch queries, enum naming_quality wanted)
{
	bool lacks_names = false;

	array_for_each(query, &queries)
		lacks_names |= quality_of(catalog, query->location) == NAMED_BY_ADDRESS;
	if (lacks_names)
		kernel_names_offer(&symbolizer->kernel, catalog, queries);
	if (symbolizer->debug_dirs)
		name_in_vmlinux(symbolizer, catalog, queries, wanted);
}

/* The best naming that the location can ever have. */
static enum naming_quality best_possible(const struct catalog *catalog, uint32_t id)
{
	const struct location *location = catalog_location(catalog, id);
	const enum module_kind kind = catalog_module(catalog, location->module)->kind;

	/* jit_names has a list of its own, and a runtime's frames come with their names. */
	if (kind == MODULE_UNKNOWN || kind == MODULE_JIT || kind == MODULE_SCRIPT)
		return NAMED_BY_ADDRESS;
	if (location->precision == IN_FUNCTION && quality_of(catalog, id) == NAMED_BY_SYMBOL)
		return NAMED_BY_SYMBOL;
	return NAMED_BY_DEBUG_INFO;
}

static bool list_queries(const struct catalog *catalog, uint32_t first, enum naming_quality wanted,
			 query_list *queries)
{
	for (uint32_t id = first; id < catalog->locations.count; id++) {
		const struct location *location = catalog_location(catalog, id);
		const struct query query = { location->address, location->module, id };

		if (quality_of(catalog, id) < MIN(wanted, best_possible(catalog, id)) &&
		    !array_push(queries, query))
			return false;
	}
	array_sort(queries, compare_queries);
	return true;
}

/* Offers names for the locations from `first` on. */
static void name_modules(struct symbolizer *symbolizer, struct catalog *catalog, uint32_t first,
			 const struct effort *effort)
{
	AUTO_ARRAY query_list queries = { 0 };

	if (!list_queries(catalog, first, effort->wanted, &queries)) {
		catalog->out_of_memory = true;
		return;
	}
	for (size_t start = 0, end = 0; start < queries.count && clock_now() < effort->deadline;
	     start = end) {
		const uint32_t module = queries.items[start].module;

		while (end < queries.count && queries.items[end].module == module)
			end++;

		const struct query_batch batch = { queries.items + start, end - start };

		if (catalog_module(catalog, module)->kind == MODULE_KERNEL)
			name_in_kernel(symbolizer, catalog, batch, effort->wanted);
		else
			name_in_file(symbolizer, catalog, batch, effort);
	}
}

static void name_locations(struct symbolizer *symbolizer, struct catalog *catalog,
			   enum naming_quality wanted)
{
	const uint32_t first = MAX(symbolizer->tried_count[wanted], 1);
	const bool is_thorough = wanted == NAMED_BY_DEBUG_INFO;

	jit_names_catch_up(symbolizer->jit, catalog, is_thorough);
	name_modules(symbolizer, catalog, first,
		     &(struct effort){ wanted, is_thorough, UINT64_MAX });
	for (uint32_t id = first; id < catalog->locations.count; id++)
		if (!catalog_naming(catalog, id))
			finding_offer_symbol(catalog, id, NULL, 0);
	for (int quality = 0; quality <= (int)wanted; quality++)
		symbolizer->tried_count[quality] = catalog->locations.count;
}

int symbolizer_name(struct symbolizer *symbolizer, struct catalog *catalog,
		    enum naming_quality wanted, struct error *err)
{
	name_locations(symbolizer, catalog, wanted);
	return catalog->out_of_memory ? error_no_memory(err) : 0;
}

int symbolizer_name_until(struct symbolizer *symbolizer, struct catalog *catalog, uint64_t deadline,
			  struct error *err)
{
	if (symbolizer_name(symbolizer, catalog, NAMED_BY_SYMBOL, err))
		return err->code;
	name_modules(symbolizer, catalog, MAX(symbolizer->tried_count[NAMED_BY_DEBUG_INFO], 1),
		     &(struct effort){ NAMED_BY_DEBUG_INFO, .deadline = deadline });
	return catalog->out_of_memory ? error_no_memory(err) : 0;
}

uint32_t symbolizer_add_running_kernel(struct symbolizer *symbolizer, struct catalog *catalog)
{
	return kernel_names_add_running(&symbolizer->kernel, catalog);
}

uint32_t symbolizer_add_recorded_kernel(struct symbolizer *symbolizer, struct catalog *catalog,
					const struct run *run, const struct build_id *id,
					uint64_t text_start)
{
	const struct build_id known =
		id->size ? *id : kernel_names_guess_build(&symbolizer->kernel, run, text_start);

	return kernel_names_add_recorded(catalog, &known, text_start);
}

struct build_id symbolizer_vdso_of(struct symbolizer *symbolizer, const struct module *kernel)
{
	return kernel_names_is_running_build(&symbolizer->kernel, &kernel->build_id)
		       ? own_vdso_build_id()
		       : (struct build_id){ 0 };
}

bool symbolizer_note_kernel_part(struct symbolizer *symbolizer, uint32_t kernel_module,
				 const struct kernel_part *part)
{
	return array_push(&symbolizer->kernel.recorded,
			  (struct recorded_part){ kernel_module, *part });
}

static void note_mapping(void *self, uint32_t pid, bool is_live,
			 const struct mapping_event *mapping)
{
	jit_names_note_mapping(((struct symbolizer *)self)->jit, pid, is_live, mapping);
}

static void note_exit(void *self, uint32_t pid)
{
	jit_names_note_exit(((struct symbolizer *)self)->jit, pid);
}

static uint32_t add_jit_location(void *self, struct catalog *catalog, uint32_t pid, uint64_t time,
				 const struct location *location)
{
	return jit_names_add_location(((struct symbolizer *)self)->jit, catalog, pid, time,
				      location);
}

static void name_by_symbol(void *self, struct catalog *catalog)
{
	name_locations(self, catalog, NAMED_BY_SYMBOL);
}

static void locate_in_kernel(void *self, const struct module *kernel, const char *const *symbols,
			     size_t count, struct address_range *ranges)
{
	kernel_names_locate(&((struct symbolizer *)self)->kernel, kernel, symbols, count, ranges);
}

struct namer symbolizer_as_namer(struct symbolizer *symbolizer)
{
	return (struct namer){ note_mapping,   note_exit,	 add_jit_location,
			       name_by_symbol, locate_in_kernel, symbolizer };
}
