/* Puts the frames of Python, Java and the like into a catalog, with their names. */
#pragma once

#include "runtime/runtime.h"

struct script_function {
	const char *name, *full_name; /* as in struct function */
	const char *file;	      /* NULL if unknown */
	uint32_t line;		      /* 0 if unknown */
	bool is_approximate; /* it and its line are what the runtime records for code nearby */
};

/*
 * The innermost inlined function comes first, and the real one last. Equal functions and lines give
 * the same location, in any process. With none, the frame is "[python]" or the like, and unnamed.
 */
uint32_t script_frame_add(struct catalog *catalog, const struct runtime *runtime,
			  const struct script_function *functions, size_t count);

/* Whether only the location's real function is certain, and not its line or inlined calls. */
static inline bool script_frame_is_approximate(const struct catalog *catalog, uint32_t id)
{
	const struct location *location = catalog_location(catalog, id);

	return location->precision == IN_FUNCTION &&
	       catalog_module(catalog, location->module)->kind == MODULE_SCRIPT;
}
