/* Puts the frames of Python, Java and the like into a catalog, with their names. */
#pragma once

#include "runtime/runtime.h"

struct script_function {
	const char *name, *full_name; /* as in struct function */
	const char *file;	      /* NULL if unknown */
	uint32_t line;		      /* 0 if unknown */
};

/*
 * The innermost inlined function comes first, and the real one last. Equal functions and lines give
 * the same location, in any process. With none, the frame is "[python]" or the like, and unnamed.
 */
uint32_t script_frame_add(struct catalog *catalog, const struct runtime *runtime,
			  const struct script_function *functions, size_t count);
