#include "base/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/hash.h"

struct table_slot {
	uint32_t hash;
	uint32_t position; /* the entry's index plus one; 0 in a free slot */
};

void table_deinit(struct table *table)
{
	free(table->entries);
	free(table->slots);
	*table = (struct table){ .key_size = table->key_size, .entry_size = table->entry_size };
}

void table_clear(struct table *table)
{
	if (table->slots)
		memset(table->slots, 0, table->slot_count * sizeof(*table->slots));
	table->count = table->unlisted_count = 0;
}

static uint32_t load_word(const void *bytes)
{
	uint32_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

/* The commonest key is one id, for which a call to hash or compare costs more than the rest. */
static uint32_t hash_key(const struct table *table, const void *key)
{
	if (table->key_size == sizeof(uint32_t))
		return load_word(key) * 0x9e3779b97f4a7c15 >> 32;
	return hash_bytes(key, table->key_size);
}

static bool is_same_key(const struct table *table, const void *a, const void *b)
{
	if (table->key_size == sizeof(uint32_t))
		return load_word(a) == load_word(b);
	return memcmp(a, b, table->key_size) == 0;
}

/* The key's slot, or the free one where it belongs. */
static inline struct table_slot *probe(const struct table *table, const void *key, uint32_t hash)
{
	for (uint32_t i = hash;; i++) {
		struct table_slot *slot = &table->slots[i & (table->slot_count - 1)];

		if (!slot->position)
			return slot;
		if (slot->hash == hash &&
		    is_same_key(table, table_at(table, slot->position - 1), key))
			return slot;
	}
}

static struct table_slot *slot_of(const struct table *table, const void *key)
{
	return probe(table, key, hash_key(table, key));
}

void *table_find(const struct table *table, const void *key)
{
	const uint32_t position = table->count ? slot_of(table, key)->position : 0;

	return position ? table_at(table, position - 1) : NULL;
}

static bool double_slots(struct table *table)
{
	const uint32_t count = table->slot_count ? 2 * table->slot_count : 16;
	struct table_slot *slots = count ? calloc(count, sizeof(*slots)) : NULL;

	if (!slots)
		return false;
	for (uint32_t old = 0; old < table->slot_count; old++) {
		uint32_t i = table->slots[old].hash;

		if (!table->slots[old].position)
			continue;
		while (slots[i & (count - 1)].position)
			i++;
		slots[i & (count - 1)] = table->slots[old];
	}
	free(table->slots);
	table->slots = slots;
	table->slot_count = count;
	return true;
}

static void *append(struct table *table, uint32_t count)
{
	const size_t needed = (size_t)table->count + count;

	if (needed >= UINT32_MAX ||
	    (needed > table->capacity &&
	     !array_grow(&table->entries, &table->capacity, needed, table->entry_size)))
		return NULL;
	table->count = needed;
	return table_at(table, needed - count);
}

static bool reserve_slot(struct table *table)
{
	return table->count - table->unlisted_count < table->slot_count / 4 * 3 ||
	       double_slots(table);
}

void *table_add(struct table *table, const void *key, bool *added)
{
	if (!reserve_slot(table))
		return NULL;

	const uint32_t hash = hash_key(table, key);
	struct table_slot *slot = probe(table, key, hash);

	if (added)
		*added = !slot->position;
	if (slot->position)
		return table_at(table, slot->position - 1);

	char *entry = append(table, 1);

	if (!entry)
		return NULL;
	memcpy(entry, key, table->key_size);
	memset(entry + table->key_size, 0, table->entry_size - table->key_size);
	*slot = (struct table_slot){ hash, table->count };
	return entry;
}

void *table_add_unlisted(struct table *table, uint32_t count)
{
	void *entries = append(table, count);

	table->unlisted_count += entries ? count : 0;
	return entries;
}

bool table_enlist(struct table *table, uint32_t index)
{
	const void *key = table_at(table, index);
	const uint32_t hash = hash_key(table, key);

	if (!reserve_slot(table))
		return false;
	*probe(table, key, hash) = (struct table_slot){ hash, index + 1 };
	table->unlisted_count--;
	return true;
}

/* Moves later slots of the same run back, so that no probe stops short of them. */
static void free_slot(struct table *table, uint32_t hole)
{
	const uint32_t mask = table->slot_count - 1;

	for (uint32_t i = (hole + 1) & mask; table->slots[i].position; i = (i + 1) & mask) {
		if (((i - table->slots[i].hash) & mask) >= ((i - hole) & mask)) {
			table->slots[hole] = table->slots[i];
			hole = i;
		}
	}
	table->slots[hole].position = 0;
}

void table_remove(struct table *table, void *entry)
{
	const void *last = table_at(table, table->count - 1);

	free_slot(table, slot_of(table, entry) - table->slots);
	if (entry != last) {
		slot_of(table, last)->position = table_index(table, entry) + 1;
		memcpy(entry, last, table->entry_size);
	}
	table->count--;
}
