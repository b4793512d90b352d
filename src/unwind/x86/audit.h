/*
 * Holds a function's unwind data against its instructions. Inline assembly that moves rsp, inline
 * retpolines, hand-written directives and a few compiler bugs all make the data false.
 */
#pragma once

#include "unwind/rule_table.h"

/*
 * Where the two disagree, amends the table with what the instructions say, or with
 * RULE_UNSUPPORTED. Both have ORIGIN_ANALYSIS. Returns whether it did.
 */
bool audit_function(struct rule_table *table, struct image *image, struct address_range function);
