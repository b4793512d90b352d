/*
 * CPython makes a frame the newest, and links it to its caller, in separate stores. Its compiler is
 * free to put them in either order, and a sample between the two would follow a stale link.
 */
#pragma once

#include "bpf/runtime/python_layout.h"
#include "runtime/runtime.h"

/* Where the evaluator has made its _PyCFrame the newest, and has yet to fill it in. */
struct address_range python_find_blank_cframe(struct image *image, uint64_t evaluator,
					      const struct python_offsets *at);

bool python_is_linking(const struct runtime_host *host, const struct runtime_item *newest,
		       uint64_t address);
