/* CPython's three forms of a table from bytecode to source lines. */
#pragma once

#include "base/cursor.h"

/* `position` is in bytes of bytecode. Returns 0 if it has no line, or the table ends before it. */
uint32_t python_find_line(unsigned minor, struct cursor table, int32_t first_line,
			  uint32_t position);
