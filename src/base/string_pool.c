#include "base/string_pool.h"

#include <string.h>

#include "base/hash.h"

struct hashed_id {
	uint64_t hash;
	uint32_t id;
};

bool string_pool_init(struct string_pool *pool)
{
	uint32_t empty;

	*pool = (struct string_pool){ .ids_by_hash = TABLE_OF(struct hashed_id, hash) };
	return string_pool_add(pool, "", 0, &empty);
}

void string_pool_deinit(struct string_pool *pool)
{
	array_for_each(string, &pool->strings)
		free(*string);
	array_deinit(&pool->strings);
	table_deinit(&pool->ids_by_hash);
}

bool string_pool_add(struct string_pool *pool, const char *text, size_t length, uint32_t *id)
{
	length = strnlen(text, length);

	uint64_t hash = hash_bytes(text, length);
	struct hashed_id *entry;

	/* Strings that collide take the hashes that follow. */
	for (; (entry = table_find(&pool->ids_by_hash, &hash)); hash++) {
		const char *known = pool->strings.items[entry->id];

		if (strncmp(known, text, length) == 0 && !known[length]) {
			*id = entry->id;
			return true;
		}
	}

	char *copy = strndup(text, length);

	if (copy && array_reserve(&pool->strings, 1))
		entry = table_add(&pool->ids_by_hash, &hash, NULL);
	if (!entry) {
		free(copy);
		return false;
	}
	*id = entry->id = pool->strings.count;
	pool->strings.items[pool->strings.count++] = copy;
	return true;
}
