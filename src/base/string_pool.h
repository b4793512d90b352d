/* Gives each distinct string a small id. Id 0 is "". A string's address never changes. */
#pragma once

#include "base/array.h"
#include "base/table.h"

struct string_pool {
	ARRAY(char *) strings;
	struct table ids_by_hash;
};

bool string_pool_init(struct string_pool *pool);
void string_pool_deinit(struct string_pool *pool);

/* The text needs no terminator, and ends at a NUL if it has one. False when memory runs out. */
bool string_pool_add(struct string_pool *pool, const char *text, size_t length, uint32_t *id);
