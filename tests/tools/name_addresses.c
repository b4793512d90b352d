/*
 * Usage: name_addresses BINARY [DEBUG_DIR...] < ADDRESSES
 * Prints a line for each address in hex: its frames, innermost first, each as the tab-separated
 * name, full name, symbol, file and line.
 */
#include <inttypes.h>

#include "base/text.h"
#include "symbol/symbolizer.h"

static void print_location(const struct catalog *catalog, uint32_t location)
{
	const struct naming *naming = catalog_naming(catalog, location);

	for (uint32_t i = 0; i < naming->line_count; i++) {
		const struct source_line *line = &catalog->lines.items[naming->first_line + i];
		const struct function *function = catalog_function(catalog, line->function);
		const uint32_t texts[] = { function->name, function->full_name, function->symbol,
					   line->file };

		for (size_t j = 0; j < COUNT_OF(texts); j++) {
			text_write(stdout, catalog_string(catalog, texts[j]), "");
			putchar('\t');
		}
		printf("%" PRIu32 "%c", line->line, i + 1 < naming->line_count ? '\t' : '\n');
	}
}

int main(int argc, char **argv)
{
	if (argc < 2)
		return 2;

	const struct symbolizer_options options = { .debug_dirs = (const char *const *)argv + 2,
						    .use_debuginfod = true };
	struct image_store *images = image_store_new(&(struct image_store_options){ 0 });
	struct symbolizer *symbolizer = symbolizer_new(images, &options);
	struct catalog *catalog = catalog_new();
	AUTO_ARRAY ARRAY(uint32_t) locations = { 0 };
	struct location location = { 0 };
	struct error err;
	char line[32];

	location.module = binary_add_module(
		image_store_map(images, 0, &(struct mapping_event){ .path = argv[1] },
				&location.address),
		catalog);
	while (fgets(line, sizeof(line), stdin)) {
		location.address = strtoull(line, NULL, 16);
		if (!array_push(&locations, catalog_add_location(catalog, &location)))
			return 1;
	}
	/* As in a recorder, whose time for debug information has run out once before the end. */
	if (symbolizer_name_until(symbolizer, catalog, 0, &err) < 0 ||
	    symbolizer_name(symbolizer, catalog, NAMED_BY_DEBUG_INFO, &err) < 0)
		return 1;
	array_for_each(id, &locations)
		print_location(catalog, *id);
	catalog_free(catalog);
	symbolizer_free(symbolizer);
	image_store_free(images);
	return 0;
}
