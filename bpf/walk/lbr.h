// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Part of the walker: LBR entries. Each is a claim that a return address lies on the stack, and the
 * stack is the judge. But a match is only evidence, since uninitialised locals keep the return
 * addresses of calls that have ended.
 */
#pragma once

#include "bpf/walk/caller.h"

/* How far above the stack pointer a return address is looked for. */
#define SEARCH_LIMIT (64 * 1024)

static inline bool returns_from(const struct walk_branch *branch, uint64_t return_addr)
{
	/* A call is 2 to 15 bytes long. */
	return return_addr - branch->call_site - 2 <= 13;
}

LOOP_BODY(try_branch, struct walker, w)
{
	struct walk *s = &w->walk;
	const uint64_t index = s->branch_index++;

	if (index >= s->branch_count || index >= MAX_BRANCHES)
		return LOOP_STOP;
	if (!returns_from(&s->branches[index], s->candidate.value))
		return LOOP_GO_ON;
	s->matched_branch = index;
	return LOOP_STOP;
}

/* Finds the newest unused entry that the candidate returns from. */
CHECKED_ONCE int match_branch(struct walker *w)
{
	REQUIRE(w);
	w->walk.matched_branch = MAX_BRANCHES;
	w->walk.branch_index = w->walk.next_branch;
	REPEAT(MAX_BRANCHES, try_branch, w);
	return 0;
}

/* Prepares a scan upwards. Returns whether it is the limit, rather than the stack, that ends it. */
static inline bool start_scan(struct walk *s, uint64_t from)
{
	const bool sees_top = s->stack_top >= from && s->stack_top - from <= SEARCH_LIMIT;

	s->scan.address = from;
	s->scan.end = sees_top ? s->stack_top : from + SEARCH_LIMIT;
	s->scan.is_hit = false;
	return !sees_top;
}

/* Loads the scan's next word. An unreadable page is an untouched part of some large local. */
static inline bool scan_next(struct walker *w)
{
	struct walk *s = &w->walk;
	const uint64_t address = s->scan.address;
	const bool is_loaded = walk_load(w, address);

	s->scan.address = is_loaded ? address + 8 : (address | 4095) + 1;
	return is_loaded;
}

LOOP_BODY(scan_for_rival, struct walker, w)
{
	struct walk *s = &w->walk;

	if (s->scan.address >= s->scan.end)
		return LOOP_STOP;
	s->has_rival = scan_next(w) && s->loaded == s->searched.value;
	return s->has_rival ? LOOP_STOP : LOOP_GO_ON;
}

/* Whether the stack pointer is sure. After a search it is so only if no other slot fits. */
CHECKED_ONCE int confirm_slot(struct walker *w)
{
	REQUIRE(w);

	struct walk *s = &w->walk;

	if (s->is_adrift && !s->has_rival) {
		start_scan(s, s->searched.address + 8);
		REPEAT(SEARCH_LIMIT / 8, scan_for_rival, w);
		s->is_adrift = s->has_rival;
	}
	return !s->is_adrift;
}

/* How many entries in a row may turn out dead before a search gives up. */
#define MAX_DEAD_ENTRIES 16

/* The entry was not found, and so is dead. Returns whether the search starts over with the next. */
static inline bool pass_over_entry(struct walk *s)
{
	if (!s->scan.entries_left)
		return false;
	s->next_branch++;
	if (!--s->scan.entries_left || s->next_branch >= s->branch_count)
		return false;
	start_scan(s, s->registers[DWARF_RSP]);
	return true;
}

LOOP_BODY(scan_for_branch, struct walker, w)
{
	struct walk *s = &w->walk;

	if (s->scan.address >= s->scan.end)
		return pass_over_entry(s) ? LOOP_GO_ON : LOOP_STOP;
	if (!scan_next(w))
		return LOOP_GO_ON;
	s->scan.is_hit = returns_from(&s->branches[s->next_branch % MAX_BRANCHES], s->loaded);
	if (s->is_adrift && s->loaded == s->searched.value)
		s->had_rival = true;
	return s->scan.is_hit ? LOOP_STOP : LOOP_GO_ON;
}

/*
 * Makes the first copy of the next entry's return address the candidate. With `below` it looks no
 * further than that address, and at one entry only.
 */
CHECKED_ONCE int search_branches(struct walker *w, uint64_t below)
{
	REQUIRE(w);

	struct walk *s = &w->walk;

	if (s->next_branch >= s->branch_count)
		return false;

	const bool is_limited = start_scan(s, s->registers[DWARF_RSP]);

	s->scan.entries_left = below ? 0 : MAX_DEAD_ENTRIES;
	if (!below)
		s->hit_search_limit = is_limited;
	else if (below < s->scan.end)
		s->scan.end = below;
	REPEAT(MAX_DEAD_ENTRIES * (SEARCH_LIMIT / 8 + 1), scan_for_branch, w);
	if (!s->scan.is_hit)
		return false;

	s->cfa = s->scan.address;
	s->searched = s->candidate = (struct stack_slot){ s->cfa - 8, s->loaded };
	s->matched_branch = s->next_branch;
	s->had_rival |= s->has_rival;
	s->has_rival = false;
	s->is_adrift = true;
	s->steps_since_search = 0;
	/* Even a rule that lacked a register for the CFA says where rbp was saved. */
	if (s->rule.kind != RULE_OFFSET)
		s->rule = (struct rule){ .saved_rbp = REGISTER_LOST, .saved_rbx = REGISTER_LOST };
	return true;
}
