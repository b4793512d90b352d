#include "symbol/finding.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "symbol/demangle.h"

static struct function describe_unnamed(const struct finding *finding, struct catalog *catalog)
{
	const char *library = catalog_module_name(catalog, finding->module);
	char name[NAME_MAX + 32];

	snprintf(name, sizeof(name), "%.*s+0x%" PRIx64, NAME_MAX, *library ? library : "[unknown]",
		 finding->function_start ? finding->function_start : finding->address);

	const uint32_t id = catalog_add_string(catalog, name);

	return (struct function){ id, id, 0, finding->module };
}

static uint32_t add_text(struct catalog *catalog, const char *text)
{
	return text ? catalog_add_text(catalog, text, DEMANGLED_SIZE - 1) : 0;
}

static struct function describe(const struct finding *finding, const struct source_frame *frame,
				struct catalog *catalog)
{
	const uint32_t symbol =
		add_text(catalog, frame->symbol ? frame->symbol : frame->source_name);
	struct function function = { symbol, symbol, symbol, finding->module };
	struct demangled names;

	if (!symbol)
		return describe_unnamed(finding, catalog);
	if (!frame->symbol) {
		snprintf(names.name, sizeof(names.name), "%s", frame->source_name);
		name_shorten(names.name);
		function.name = add_text(catalog, names.name);
	} else if (demangle(frame->symbol, &names)) {
		function.name = add_text(catalog, names.name);
		function.full_name = add_text(catalog, names.full_name);
	}
	return function;
}

void finding_offer(const struct finding *finding, struct catalog *catalog, uint32_t location)
{
	const struct naming naming = { .location = location,
				       .quality = finding->quality,
				       .line_count = finding->frame_count,
				       .function_start = finding->function_start };
	struct source_line lines[SOURCE_FRAMES_MAX];

	if (!catalog_naming_is_better(catalog, &naming, finding->frames[0].file))
		return;
	for (size_t i = 0; i < finding->frame_count; i++) {
		const struct source_frame *frame = &finding->frames[i];
		const struct function function = describe(finding, frame, catalog);

		lines[i] = (struct source_line){ catalog_add_function(catalog, &function),
						 add_text(catalog, frame->file), frame->line };
	}
	catalog_name_location(catalog, &naming, lines);
}

void finding_offer_symbol(struct catalog *catalog, uint32_t location, const char *symbol,
			  uint64_t function_start)
{
	const struct location *place = catalog_location(catalog, location);
	const struct finding finding = { .quality = symbol ? NAMED_BY_SYMBOL : NAMED_BY_ADDRESS,
					 .module = place->module,
					 .address = place->address,
					 .function_start = function_start,
					 .frames = &(struct source_frame){ symbol },
					 .frame_count = 1 };

	finding_offer(&finding, catalog, location);
}
