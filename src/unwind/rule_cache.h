/* Keeps the rule tables of large binaries on disk, in lbrstack's folder of the user's cache. */
#pragma once

#include "unwind/rule_table.h"

/* As rule_table_build. A cache that is missing, damaged or another user's only costs time. */
bool rule_cache_get(struct rule_table *table, struct image *image,
		    const struct rule_advisor *advisor);

/* Keeps a table that has been amended, with the functions that were found on the way. */
void rule_cache_put(const struct rule_table *table, struct image *image);
