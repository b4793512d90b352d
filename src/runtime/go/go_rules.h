/* Rules for Go code, from the stack heights that its runtime keeps for its own tracebacks. */
#pragma once

#include "unwind/rule_rows.h"

/* Returns the addresses that Go's table covers. There, its .debug_frame would know less. */
struct address_range go_rules_add_rows(struct image *image, struct rule_rows *rows);
