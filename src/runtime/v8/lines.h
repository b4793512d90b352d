/* Turns positions into lines. V8 seldom has a table for that, so each script's source is read once.
 */
#pragma once

#include "bpf/runtime/v8_layout.h"
#include "runtime/runtime.h"

void *v8_lines_new(void);
void v8_lines_free(void *lines);

/* Returns 0 if the script has moved or gone before it could be read. */
uint32_t v8_find_line(const struct runtime_host *host, const struct v8_function_note *function,
		      uint32_t offset);
