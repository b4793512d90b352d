#include "symbol/module_files.h"

#include "base/log.h"
#include "base/text.h"
#include "binary/elf_section.h"
#include "binary/image_search.h"
#include "binary/symbol_table.h"
#include "debuginfo/mini_debug_info.h"

void module_files_deinit(struct module_files *files)
{
	debug_file_deinit(&files->debug);
	image_free(files->mini_debug_info);
	if (files->has_bounds)
		function_bounds_deinit(&files->bounds);
}

struct image *open_module_dwarf(const struct open_module *module, const char **path)
{
	const struct debug_file *debug = &module->files->debug;

	*path = module->path;
	if (module->binary && image_has_dwarf(module->binary))
		return module->binary;
	*path = debug->path;
	return debug->image && image_has_dwarf(debug->image) ? debug->image : NULL;
}

void open_module_prepare(struct open_module *module)
{
	struct module_files *files = module->files;
	const struct build_id *id = &catalog_module(module->catalog, files->module)->build_id;
	const char *path;

	if (!files->has_searched && !open_module_dwarf(module, &path)) {
		files->debug = debug_file_find(module->places, module->path, id, module->binary);
		if (!files->debug.image && module->binary) {
			const int result =
				mini_debug_info_open(module->binary, &files->mini_debug_info);

			if (result < 0 && result != -ENOENT)
				open_module_warn(module, module->path, "has damaged MiniDebugInfo");
		}
	}
	files->has_searched = true;
	if (module->server && !files->has_asked_server && !open_module_dwarf(module, &path)) {
		const struct debug_file fetched =
			debug_server_fetch(module->server, id, text_file_name(module->path));

		files->has_asked_server = true;
		if (fetched.image) {
			debug_file_deinit(&files->debug);
			files->debug = fetched;
		}
	}
	module->has_go_table = module->binary && go_table_init(&module->go_table, module->binary);
}

static const struct address_range *find_bounds(struct open_module *module, uint64_t address)
{
	struct module_files *files = module->files;

	if (!files->has_bounds && module->binary) {
		files->has_bounds = true;
		if (!function_bounds_init(&files->bounds, module->binary))
			module->catalog->out_of_memory = true;
	}
	return files->has_bounds ? function_bounds_find(&files->bounds, address) : NULL;
}

/*
 * A symbol with no size reaches as far as its unwind data. Without that it reaches the next symbol,
 * but only if none between them can have been stripped.
 */
static bool reaches(struct open_module *module, const struct image *image,
		    const struct image_symbol *symbol, uint64_t address)
{
	if (symbol->end != symbol->start)
		return address < symbol->end;
	if (address == symbol->start)
		return true;

	const struct address_range *bounds = find_bounds(module, address);

	if (bounds)
		return bounds->start <= symbol->start;
	return module->binary && image != module->files->mini_debug_info &&
	       image_has_section(image, ".symtab") && !find_bounds(module, symbol->start) &&
	       elf_share_code_section(image_elf(image), symbol->start, address);
}

/* A label counts only outside functions, as does the dynamic loader's _start. */
static const struct image_symbol *find_candidate(struct image *image, uint64_t address)
{
	const struct image_symbol *symbols, *labels;
	const size_t symbol_count = image_symbols(image, &symbols);
	const size_t label_count = image_labels(image, &labels);
	const struct image_symbol *symbol = symbol_before(symbols, symbol_count, address);
	const struct image_symbol *label = symbol_before(labels, label_count, address);

	if (!label || (symbol && (label->start <= symbol->start || label->start < symbol->end)))
		return symbol;
	return label;
}

/* Of the symbols in all the module's files, the closest that reaches the address. */
static const struct image_symbol *find_symbol(struct open_module *module, uint64_t address)
{
	struct image *images[] = { module->binary, module->files->debug.image,
				   module->files->mini_debug_info };
	const struct image_symbol *best = NULL;

	for (size_t i = 0; i < COUNT_OF(images); i++) {
		const struct image_symbol *symbol =
			images[i] ? find_candidate(images[i], address) : NULL;

		if (symbol && (!best || symbol->start > best->start) &&
		    reaches(module, images[i], symbol, address))
			best = symbol;
	}
	return best;
}

/* Where a function that is nothing but a jump leads, or 0. */
static uint64_t jump_target(struct image *image, const struct image_symbol *function)
{
	static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa }, jump = 0xe9;
	uint8_t bytes[sizeof(endbr64) + sizeof(jump) + sizeof(int32_t)];
	const uint64_t size = function->end - function->start;

	if (size > sizeof(bytes) || image_read(image, function->start, bytes, size) != size)
		return 0;

	struct cursor code = cursor_over(bytes, size);

	if (size == sizeof(bytes) && memcmp(bytes, endbr64, sizeof(endbr64)) == 0)
		cursor_take(&code, sizeof(endbr64));
	if (cursor_u8(&code) != jump)
		return 0;

	const int32_t distance = (int32_t)cursor_u32(&code);

	return code.failed || code.left ? 0 : function->end + distance;
}

/* gcc leaves the vDSO's exported functions as jumps to their bodies, which have no symbols. */
static const char *name_vdso_body(struct image *vdso, uint64_t start)
{
	const struct image_symbol *symbols;
	const size_t count = image_symbols(vdso, &symbols);

	for (size_t i = 0; i < count; i++)
		if (jump_target(vdso, &symbols[i]) == start)
			return symbols[i].name;
	return NULL;
}

const char *open_module_function(struct open_module *module, uint64_t address, uint64_t *start)
{
	struct go_function go_function;

	/* Go's own names come first, so that stripping changes none: symbols have ".abi0" added. */
	if (module->has_go_table && go_table_find(&module->go_table, address, &go_function)) {
		*start = go_function.start;
		return go_function.name;
	}

	const struct image_symbol *symbol = find_symbol(module, address);

	if (symbol) {
		*start = symbol->start;
		return symbol->name;
	}

	const struct address_range *bounds = find_bounds(module, address);

	if (!bounds && module->binary)
		bounds = range_list_find(image_found_functions(module->binary), address);
	*start = bounds ? bounds->start : 0;
	if (*start && module->binary && strcmp(module->path, VDSO_PATH) == 0)
		return name_vdso_body(module->binary, *start);
	return NULL;
}

void open_module_warn(struct open_module *module, const char *path, const char *problem)
{
	if (!module->files->has_warned)
		log_notice("%s %s: some names or lines may be missing", path, problem);
	module->files->has_warned = true;
}

static void check_image(struct open_module *module, const char *path, struct image *image)
{
	if (image && !image_is_intact(image))
		open_module_warn(module, path, "was overwritten");
	else if (image && image_is_damaged(image))
		open_module_warn(module, path, "is damaged");
}

void open_module_check(struct open_module *module)
{
	check_image(module, module->path, module->binary);
	check_image(module, module->files->debug.path, module->files->debug.image);
}
