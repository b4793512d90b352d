/*
 * Before libgcc lands in an exception's handler, it writes the handler's registers and return
 * address over those that its own frame had saved. Its unwind data does not say so, and would hide
 * callers.
 */
#pragma once

#include "unwind/rule_rows.h"

/* `first_row` is the function's. One that does not have libgcc's shape is left alone. */
void thrower_mend_rows(struct image *image, struct address_range function, struct rule_rows *rows,
		       size_t first_row);
