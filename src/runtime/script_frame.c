#include "runtime/script_frame.h"

#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/scope.h"

static uint64_t mix_text(uint64_t hash, const char *text)
{
	return text ? runtime_mix(hash, hash_bytes(text, strlen(text))) : hash;
}

/* Such code has no address that lasts, so a hash of what it is called stands in. */
static uint64_t address_of(const struct script_function *functions, size_t count)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < count; i++)
		hash = runtime_mix(
			mix_text(mix_text(hash, functions[i].full_name), functions[i].file),
			functions[i].line);
	return hash >> 1;
}

static struct source_line add_line(struct catalog *catalog, uint32_t module,
				   const struct script_function *named, bool is_named)
{
	const uint32_t full_name = catalog_add_string(catalog, named->full_name);
	const struct function function = { catalog_add_string(catalog, named->name), full_name,
					   is_named ? full_name : 0, module };

	return (struct source_line){ catalog_add_function(catalog, &function),
				     named->file ? catalog_add_string(catalog, named->file) : 0,
				     named->line };
}

uint32_t script_frame_add(struct catalog *catalog, const struct runtime *runtime,
			  const struct script_function *functions, size_t count)
{
	char path[32];

	snprintf(path, sizeof(path), "[%s]", runtime->language);

	const uint32_t module = catalog_add_module(
		catalog, &(struct module){ catalog_add_string(catalog, path), MODULE_SCRIPT });
	const bool is_approximate = count && functions[0].is_approximate;
	const uint32_t location = catalog_add_location(
		catalog,
		&(struct location){ address_of(functions, count), module,
				    .precision = is_approximate ? IN_FUNCTION : AT_INSTRUCTION });

	if (!location || catalog_naming(catalog, location))
		return location;

	const struct script_function unnamed = { path, path };
	const struct naming naming = { location, count ? NAMED_BY_DEBUG_INFO : NAMED_BY_ADDRESS,
				       .line_count = MAX(count, 1) };
	AUTO_FREE struct source_line *lines = calloc(naming.line_count, sizeof(*lines));

	if (!lines) {
		catalog->out_of_memory = true;
		return 0;
	}
	for (size_t i = 0; i < naming.line_count; i++)
		lines[i] = add_line(catalog, module, count ? &functions[i] : &unnamed, count);
	catalog_name_location(catalog, &naming, lines);
	return location;
}
