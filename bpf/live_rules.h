// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Finds the rule for an address of the current process, in the tables that user space has loaded.
 */
#pragma once

#include "bpf/walker_state.h"

struct cached_rule {
	uint64_t pc;
	uint64_t owner;
	uint64_t witness_address, witness;
	struct rule rule;
};

/* Each walker has a part of its own. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct cached_rule));
} cached_rules SEC(".maps");

static inline const uint64_t *table_words(uint32_t table, uint32_t index, uint32_t count)
{
	const struct table_page_key key = { table, index / TABLE_PAGE_WORDS };
	const struct table_page *page = bpf_map_lookup_elem(&table_pages, &key);
	uint64_t offset = index % TABLE_PAGE_WORDS;

	if (!page)
		return NULL;
	/* Keeps the compiler from moving the checks, which the verifier must see in this order. */
	barrier_var(page);
	barrier_var(offset);
	return offset <= TABLE_PAGE_WORDS - count ? &page->words[offset] : NULL;
}

LOOP_BODY(halve, struct walker, w)
{
	const uint32_t middle = w->search.last - (w->search.last - w->search.first) / 2;

	if (w->search.first >= w->search.last)
		return LOOP_STOP;

	const uint64_t *word = table_words(w->search.table, middle * w->search.stride, 1);

	if (!word)
		return LOOP_STOP;
	if ((*word & w->search.key_mask) <= w->search.key)
		w->search.first = middle;
	else
		w->search.last = middle - 1;
	return LOOP_GO_ON;
}

/* False if the table has just been unloaded. */
static inline bool bisect(struct walker *w, uint32_t table, uint32_t stride, uint64_t bounds,
			  uint64_t key, uint64_t key_mask)
{
	w->search.table = table;
	w->search.stride = stride;
	w->search.first = low_half(bounds);
	w->search.last = high_half(bounds);
	w->search.key = key;
	w->search.key_mask = key_mask;
	REPEAT(32, halve, w);
	return w->search.first == w->search.last;
}

/* The twin of rule_table_find. */
static inline bool find_in_table(struct walker *w, uint32_t table, uint32_t offset)
{
	const uint64_t *word = table_words(table, offset >> RULE_GRANULE_SHIFT, 1);

	if (!word || !bisect(w, table, 1, *word, offset, UINT32_MAX))
		return false;
	word = table_words(table, w->search.first, 1);
	if (!word)
		return false;

	const uint32_t index = high_half(*word);
	const uint64_t *low = table_words(table, index, 1),
		       *high = table_words(table, index + 1, 1);

	if (!low || !high)
		return false;
	((uint64_t *)&w->walk.rule)[0] = *low;
	((uint64_t *)&w->walk.rule)[1] = *high;
	return true;
}

static inline struct cached_rule *cache_entry(struct walker *w, uint64_t pc)
{
	const uint32_t index = w->first_cached_rule + (high_half(pc * 0x9e3779b97f4a7c15) &
						       (settings.rules_per_walker - 1));

	return bpf_map_lookup_elem(&cached_rules, &index);
}

/*
 * Old rules must not meet new code, after an exec or a dlclose that user space has yet to hear of.
 * Where the build id cannot be read, user space cuts the stack afterwards.
 */
static inline bool is_still_mapped(struct walker *w, uint64_t witness_address, uint64_t witness)
{
	uint64_t found;

	if (!witness_address || witness == w->seen_witness)
		return true;
	if (!bpf_probe_read_user(&found, sizeof(found), (const void *)witness_address) &&
	    found != witness)
		return false;
	w->seen_witness = witness;
	return true;
}

/* False if the rule is not loaded, which is not cached since it soon will be. */
CHECKED_ONCE int fill_cache(struct walker *w, uint64_t pc)
{
	REQUIRE(w);

	const uint32_t count = w->process.mapping_count, table = w->process.table;

	if (!count || !bisect(w, table, MAPPING_WORDS, join_halves(0, count - 1), pc, UINT64_MAX))
		return false;

	const struct loaded_mapping *mapping =
		(const void *)table_words(table, w->search.first * MAPPING_WORDS, MAPPING_WORDS);
	struct cached_rule *entry = cache_entry(w, pc);

	if (!mapping || !entry)
		return false;

	const bool is_inside = pc >= mapping->start && pc < mapping->end;

	if (!is_inside || !mapping->table)
		w->walk.rule = (struct rule){ .kind = is_inside ? mapping->kind : RULE_UNMAPPED };
	else if (!find_in_table(w, mapping->table, pc - mapping->base))
		return false;
	if (w->walk.rule.kind == RULE_PENDING ||
	    (is_inside && !is_still_mapped(w, mapping->witness_address, mapping->witness)))
		return false;
	*entry =
		(struct cached_rule){ pc, w->cache_owner,
				      is_inside && !mapping->is_permanent ? mapping->witness_address
									  : 0,
				      mapping->witness, w->walk.rule };
	return true;
}

LOOP_BODY(try_learned, struct walker, w)
{
	const struct learned_mapping *learned = &w->learned[--w->learned_index % MAX_LEARNED];
	const struct loaded_mapping *mapping = &learned->mapping;

	w->is_learned = learned->exec_id == w->exec_id && w->missing_pc >= mapping->start &&
			w->missing_pc < mapping->end;
	return w->is_learned ? LOOP_STOP : LOOP_GO_ON;
}

/* Sets the rule only if a learned mapping has one. They serve too briefly to be cached. */
CHECKED_ONCE int find_in_learned(struct walker *w, uint64_t pc)
{
	REQUIRE(w);
	w->missing_pc = pc;
	w->learned_index = w->learned_count;
	REPEAT(MAX_LEARNED, try_learned, w);

	const struct loaded_mapping *mapping = &w->learned[w->learned_index % MAX_LEARNED].mapping;

	if (w->is_learned && is_still_mapped(w, mapping->witness_address, mapping->witness) &&
	    find_in_table(w, mapping->table, pc - mapping->base))
		w->used_learned = true;
	return 0;
}

static inline void walk_find_rule(struct walker *w, uint64_t pc)
{
	const struct cached_rule *entry = cache_entry(w, pc);
	const bool is_cached = entry && entry->pc == pc && entry->owner == w->cache_owner;

	if (entry && w->process.generation && (is_cached || fill_cache(w, pc)) &&
	    is_still_mapped(w, entry->witness_address, entry->witness))
		w->walk.rule = entry->rule;
	else
		w->walk.rule = (struct rule){ .kind = RULE_PENDING };
	if (w->walk.rule.kind >= RULE_UNMAPPED)
		find_in_learned(w, pc);
}

static inline bool walk_rule_at_hand(struct walker *w, uint64_t pc)
{
	const struct cached_rule *entry = cache_entry(w, pc);

	if (!entry || entry->pc != pc || entry->owner != w->cache_owner ||
	    pc + 1 == w->trampoline || entry->rule.kind >= RULE_UNMAPPED ||
	    (entry->witness_address && entry->witness != w->seen_witness))
		return false;
	w->walk.rule = entry->rule;
	return true;
}
