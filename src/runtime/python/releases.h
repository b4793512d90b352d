/* How each release of CPython lays out its structs. */
#pragma once

#include "bpf/runtime/python_layout.h"

struct python_release {
	struct python_layout layout; /* but for the addresses and `frames` */
	bool is_free_threaded;
	/* From 3.13: where in _Py_DebugOffsets the interpreter gives each offset itself, or 0. */
	struct python_offsets published;
};

/* It ends in a row of zeros. */
extern const struct python_release python_releases[];
