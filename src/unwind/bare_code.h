/*
 * Code that has no unwind data. Its rules are RULE_PENDING until a stack needs one of them. Then
 * that code is read, with as much around it as it takes, and the table is amended.
 */
#pragma once

#include "unwind/range_list.h"
#include "unwind/rule_table.h"

/*
 * Reads the code at a pending address, and adds what it finds to image_found_functions.
 * False when memory runs out: the address may then still be pending.
 */
bool bare_code_read(struct rule_table *table, struct image *image,
		    const struct rule_advisor *advisor, uint64_t address);

/* Whether bare_code_read reads all of it, whatever the address. */
bool bare_code_is_read_at_once(struct rule_table *table, struct image *image);
