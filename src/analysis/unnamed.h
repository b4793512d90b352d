/*
 * Code that has no name and no known bounds is called by its address, so one hot function looks
 * like many cold ones. A view can show all such code in a library as one function.
 */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "model/catalog.h"

#define UNNAMED_CODE_NAME_SIZE (NAME_MAX + sizeof(" (unnamed code)"))

static inline bool location_has_no_function(const struct catalog *catalog, uint32_t location)
{
	const struct naming *naming = catalog_naming(catalog, location);

	return !naming || (naming->quality == NAMED_BY_ADDRESS && !naming->function_start &&
			   naming->line_count == 1);
}

static inline const char *name_or_unknown(const char *name)
{
	return *name ? name : "[unknown]";
}

/* Returns `name`. */
static inline const char *name_unnamed_code(const struct catalog *catalog, uint32_t location,
					    char name[UNNAMED_CODE_NAME_SIZE])
{
	const char *library = catalog_module_name(catalog, catalog_library(catalog, location));

	snprintf(name, UNNAMED_CODE_NAME_SIZE, "%.*s (unnamed code)", NAME_MAX,
		 name_or_unknown(library));
	return name;
}
