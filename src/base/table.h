/*
 * A hash table whose entries lie in one array, in the order of their arrival, so that an entry's
 * index can serve as its id. An entry starts with its key, which is compared as bytes and so must
 * have no padding. Adding or removing moves entries: keep indexes, not pointers.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct table_slot;

struct table {
	uint32_t key_size, entry_size;
	uint32_t count;
	uint32_t unlisted_count;
	uint32_t slot_count; /* a power of two */
	size_t capacity;
	char *entries;
	struct table_slot *slots;
};

#define KEY_SIZE_OF(type, last_key_member) \
	(offsetof(type, last_key_member) + sizeof(((type *)NULL)->last_key_member))

/* An empty table of `type`, keyed by its members up to and including `last_key_member`. */
#define TABLE_OF(type, last_key_member)                                  \
	((struct table){ .key_size = KEY_SIZE_OF(type, last_key_member), \
			 .entry_size = sizeof(type) })

#define table_for_each(type, entry, table)                       \
	for (__typeof__(type) *entry = (void *)(table)->entries; \
	     (entry) && table_index(table, entry) < (table)->count; (entry)++)

/* Frees the memory, and leaves the table empty and usable. */
void table_deinit(struct table *table);

/* Empties the table, and keeps the memory for as many entries again. */
void table_clear(struct table *table);

void *table_find(const struct table *table, const void *key);

/* Finds the entry, or adds it with a zeroed value. `added` may be NULL. NULL means no memory. */
void *table_add(struct table *table, const void *key, bool *added);

/*
 * Makes room for entries that only their index can find, and that must never be removed. The caller
 * fills them in. NULL means no memory.
 */
void *table_add_unlisted(struct table *table, uint32_t count);

/* Lets the key find such an entry after all. No other may have it. False when memory runs out. */
bool table_enlist(struct table *table, uint32_t index);

/* The last entry takes the place, and so the index, of the removed one. */
void table_remove(struct table *table, void *entry);

static inline void *table_at(const struct table *table, uint32_t index)
{
	return table->entries + (size_t)index * table->entry_size;
}

static inline uint32_t table_index(const struct table *table, const void *entry)
{
	return ((const char *)entry - table->entries) / table->entry_size;
}
