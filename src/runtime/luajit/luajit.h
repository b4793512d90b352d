/* LuaJIT 2.1: where its traces start, and the frame that they run in. */
#pragma once

#include "unwind/rule_table.h"

/* As in struct rule_advisor. */
const struct trace_style *luajit_find_trace_style(const uint8_t *bytes, size_t size);
