/* LuaJIT 2.1: where its traces start, the frame that they run in, and how they are left. */
#pragma once

#include "unwind/rule_rows.h"

/* As in struct rule_advisor. */
const struct trace_style *luajit_find_trace_style(const uint8_t *bytes, size_t size);
void luajit_mend_rows(struct image *image, struct address_range function, struct rule_rows *rows,
		      size_t first_row);
