// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What the walker needs in order to run on the current thread: its memory, and the loaded rules. */
#pragma once

#include "bpf/loop.h"
#include "bpf/runtime/abi.h"
#include "bpf/task.h"

#define RULE_CACHE_BITS 11
#define MAX_RETURN_HOOKS 64
#define MAX_LEARNED 8
#define CACHED_KERNEL_STACKS 32
#define KERNEL_PATTERN_WORDS 256
#define MAX_CACHED_KERNEL_FRAMES 16

struct cached_rule {
	uint64_t pc;
	uint64_t owner;
	uint64_t witness_address, witness;
	struct rule rule;
};

struct cached_kernel_stack {
	uint32_t span; /* the words of the pattern that are in use; 0 if nothing is cached */
	uint32_t count;
	uint64_t frames[MAX_CACHED_KERNEL_FRAMES];
	uint32_t pattern[KERNEL_PATTERN_WORDS]; /* the low half of each word; 0 where any will do */
};

struct learned_mapping {
	uint64_t exec_id;
	struct loaded_mapping mapping;
};

struct walker {
	uint64_t is_busy;
	uint64_t number_scratch; /* for as_number */
	uint64_t exec_id;	 /* differs for each process, and after each exec */
	uint64_t cache_owner;	 /* the exec_id and the table of its mappings */
	uint64_t missing_pc;	 /* the last address for which no rule was loaded */
	struct loaded_process process;
	uint64_t seen_witness;
	uint64_t window_start, window_size;
	uint32_t trail_slot; /* UINT32_MAX while it holds none */
	bool needs_copy;
	uint32_t copied_pages;
	uint64_t copy_offset;
	struct copy_words copy;

	/* A bisection of a table, for the last item whose first word is not above `key`. */
	struct {
		uint32_t table, stride, first, last;
		uint64_t key, key_mask;
	} search;

	/* The return addresses that return probes have replaced with the trampoline's. */
	uint64_t trampoline, next_hook;
	uint32_t hook_count, hook_index;

	/* Mappings that user space had yet to load, and that BPF found by itself. */
	uint32_t learned_count, learned_index;
	bool may_learn, is_learned, used_learned;
	struct learned_mapping learned[MAX_LEARNED];

	/* What a runtime's program takes over. See runtime/handover.h. */
	struct {
		uint64_t ctx; /* the caller's, which is all that a tail call passes on; else 0 */
		struct runtime_key key;
		uint64_t bias, thread_pointer;
		uint32_t program, parts;
		bool walks_itself;
	} runtime;

	struct walk walk;
	struct stack_record record;
	struct piece_record piece; /* its bytes are also the window on the stack */
	struct stack_slot hooks[MAX_RETURN_HOOKS];
	struct {
		uint64_t pc, rbp;
	} chain; /* the plain walk by rbp */
	struct {
		uint64_t stack_index, word_index, word_count, kept_count, difference;
		bool has_cached_frames;
	} kernel_match;
	struct cached_kernel_stack kernel_stacks[CACHED_KERNEL_STACKS];
	struct cached_rule cache[1 << RULE_CACHE_BITS];
};

/* Programs can interrupt and preempt each other, so a CPU may need several. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct walker));
} walkers SEC(".maps");

/* Threads whose ids collide take turns, which only costs them joins. */
struct trail_slot {
	uint64_t is_busy;
	uint64_t owner;
	uint32_t last_sequence;
	uint32_t copies_left; /* while only user space's trail has the root */
	struct trail trail;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(struct trail_slot));
} trails SEC(".maps");

static inline uint64_t exec_id_of(const struct task_struct *task)
{
	return task->group_leader->start_time + task->self_exec_id;
}

/* Reads on to the end of the page, since one large read costs little more than a small one. */
CHECKED_ONCE int move_window(struct walker *w, uint64_t address)
{
	REQUIRE(w);

	uint64_t size = PAGE_BYTES - address % PAGE_BYTES;

	if (w->walk.stack_top - address < size)
		size = w->walk.stack_top - address;
	if (size < 8)
		size = 8;
	barrier_var(size);
	w->window_size = 0;
	if (size > PAGE_BYTES || bpf_probe_read_user(w->piece.bytes, size, (const void *)address))
		return false;
	w->window_start = address;
	w->window_size = size - 7;
	return true;
}

static inline bool walk_word_at_hand(const struct walker *w, uint64_t address, uint64_t *word)
{
	const uint64_t offset = address - w->window_start;
	/* A cast in the load itself would make clang read it byte by byte. */
	const uint64_t *place = (const void *)&w->piece.bytes[offset % PAGE_BYTES];

	if (offset >= w->window_size)
		return false;
	*word = *place;
	return true;
}

static inline bool walk_load(struct walker *w, uint64_t address)
{
	/* Starting a little lower brings in the registers that are saved under a return address. */
	const uint64_t lead =
		address % PAGE_BYTES >= 64 && address % PAGE_BYTES <= PAGE_BYTES - 8 ? 64 : 0;

	return (address - w->window_start < w->window_size || move_window(w, address - lead)) &&
	       walk_word_at_hand(w, address, &w->walk.loaded);
}

static inline bool walk_peek(struct walker *w, uint64_t address)
{
	return !bpf_probe_read_user(&w->walk.loaded, sizeof(uint64_t), (const void *)address);
}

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
	uint64_t index = pc * 0x9e3779b97f4a7c15 >> (64 - RULE_CACHE_BITS);

	return &w->cache[index];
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

	if (!mapping)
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
	const bool is_cached = entry->pc == pc && entry->owner == w->cache_owner;

	if (w->process.generation && (is_cached || fill_cache(w, pc)) &&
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

	if (entry->pc != pc || entry->owner != w->cache_owner || pc + 1 == w->trampoline ||
	    entry->rule.kind >= RULE_UNMAPPED ||
	    (entry->witness_address && entry->witness != w->seen_witness))
		return false;
	w->walk.rule = entry->rule;
	return true;
}

LOOP_BODY(note_hook, struct walker, w)
{
	const struct return_instance *hook = (const void *)w->next_hook;

	if (!hook)
		return LOOP_STOP;
	w->hooks[w->hook_count++ % MAX_RETURN_HOOKS] =
		(struct stack_slot){ BPF_CORE_READ(hook, stack),
				     BPF_CORE_READ(hook, orig_ret_vaddr) };
	w->next_hook = (uint64_t)BPF_CORE_READ(hook, next);
	return LOOP_GO_ON;
}

static inline void find_return_hooks(struct walker *w, struct task_struct *task)
{
	w->trampoline = w->hook_count = 0;
	if (!bpf_core_field_exists(task->utask) || !task->utask)
		return;
	w->trampoline = BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);
	w->next_hook = (uint64_t)BPF_CORE_READ(task, utask, return_instances);
	REPEAT(MAX_RETURN_HOOKS, note_hook, w);
}

LOOP_BODY(try_hook, struct walker, w)
{
	const struct stack_slot *hook = &w->hooks[w->hook_index++ % MAX_RETURN_HOOKS];

	if (hook->address != w->walk.candidate.address)
		return LOOP_GO_ON;
	w->walk.candidate.value = hook->value;
	return LOOP_STOP;
}

CHECKED_ONCE int unhook_candidate(struct walker *w)
{
	REQUIRE(w);
	w->hook_index = 0;
	REPEAT(w->hook_count, try_hook, w);
	return 0;
}

static inline void walk_unhook(struct walker *w)
{
	if (w->walk.candidate.value == w->trampoline)
		unhook_candidate(w);
}

static inline struct trail_slot *held_trail_slot(const struct walker *w)
{
	const uint32_t index = w->trail_slot;

	return bpf_map_lookup_elem(&trails, &index);
}

static inline struct trail *walk_trail(const struct walker *w)
{
	struct trail_slot *slot = held_trail_slot(w);

	return slot ? &slot->trail : NULL;
}

#include "bpf/walk/trail.h"
