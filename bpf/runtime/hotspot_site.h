// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Part of HotSpot's pass: finds out how to leave the code at an address, and remembers it. */
#pragma once

#include "bpf/runtime/hotspot_edge.h"

/* The interpreter calls by a jump. Where it is returned to, it takes its rsp back from the frame.
 */
static inline bool is_return_entry(uint64_t code)
{
	return starts_with(code, 0xf0658b48, 4) || /* mov -16(%rbp), %rsp */
	       starts_with(code, 0xf04d8b48, 4) || /* mov -16(%rbp), %rcx */
	       starts_with(code, 0xcd648d48, 4);   /* lea (%rbp,%rcx,8), %rsp */
}

CHECKED_ONCE int study_interpreter_site(struct runtime_pass *p, bool is_exact)
{
	REQUIRE(p);

	struct java_state *java = java_state(p);
	const struct java_layout *layout = java_layout(p);
	const uint64_t offset = java->pc - !is_exact - layout->method_entries;

	java->site.kind = SITE_INTERPRETED;
	java->site.height = 1;
	java->site.is_returned_to = is_return_entry(peek(p, java->pc));
	if (offset < layout->method_entries_size)
		find_edge_in_entry(p, offset, is_exact);
	if (java->site.kind != SITE_INTERPRETED)
		return 0;
	java->cursor = java->pc;
	if (is_exact)
		REPEAT(MAX_EDGE_BYTES, look_back_for_leave, p);
	else
		java->site.is_returned_to |= ends_in_call(peek(p, java->pc - 8));
	return 0;
}

/* Returns whether that is all there is to know, or else the code around it has to be read. */
CHECKED_ONCE int study_method_site(struct runtime_pass *p, bool is_exact)
{
	REQUIRE(p);

	struct java_state *java = java_state(p);
	struct java_site *site = &java->site;
	const struct java_offsets *at = &java_layout(p)->at;

	site->kind = SITE_COMPILED;
	/* What links a method handle to its target is a method with no frame. */
	site->is_edge = !site->height;
	if (site->height && (java->pc == find_place(p, &at->deopt_handler) ||
			     java->pc == find_place(p, &at->deopt_mh_handler)))
		site->kind = SITE_DEOPTIMIZED;
	else if (is_exact &&
		 (java->pc <= find_place(p, &at->verified_entry) || is_in_call_to_interpreter(p)))
		site->is_edge = true;
	if (site->is_edge)
		set_edge(site, 1, false);
	site->is_returned_to |= site->kind == SITE_DEOPTIMIZED;
	return !is_exact || site->is_edge || site->kind == SITE_DEOPTIMIZED;
}

static inline void study_stub_site(struct runtime_pass *p, bool is_exact)
{
	struct java_state *java = java_state(p);
	struct java_site *site = &java->site;

	site->kind = is_in_call_stub(p, java->pc) ? SITE_FROM_C : stub_kind(p);
	site->is_returned_to |= site->kind == SITE_CONTINUATION;
	if (site->kind == SITE_FRAMELESS || site->kind == SITE_ADAPTER) {
		site->height = 1;
		site->has_saved_rbp = false;
	}
	if (is_exact && site->kind == SITE_ADAPTER)
		find_adapter_edge(p);
	else if (is_exact && site->kind != SITE_FRAMELESS)
		find_common_edge(p);
}

static inline bool study_site(struct runtime_pass *p, bool is_exact)
{
	struct java_state *java = java_state(p);
	struct java_site *site = &java->site;
	const struct java_layout *layout = java_layout(p);

	if (java->pc - layout->interpreter < layout->interpreter_size) {
		study_interpreter_site(p, is_exact);
		return true;
	}
	if (!find_block(p, java->pc - !is_exact))
		return false;
	site->block = java->block;
	site->check = block_check(p);
	site->height = block_frame_size(p);
	site->has_saved_rbp = site->height > 1;
	site->is_returned_to = !is_exact && ends_in_call(peek(p, java->pc - 8));
	if (!block_is_method(p))
		study_stub_site(p, is_exact);
	else if (!study_method_site(p, is_exact) && !find_common_edge(p))
		find_method_edge(p);
	return true;
}

static inline bool is_still_there(struct runtime_pass *p, const struct java_site *site)
{
	return !site->block || (read_block(p, site->block, site->kind <= SITE_DEOPTIMIZED) &&
				block_check(p) == site->check);
}

/* Sets `site`, and outside the interpreter reads its block. False if no code is there. */
CHECKED_ONCE int find_site(struct runtime_pass *p, uint64_t pc, bool is_exact)
{
	if (!p)
		return false;

	struct java_state *java = java_state(p);
	const uint64_t key = runtime_mix(java_layout(p)->salt, 2 * pc + is_exact);
	struct java_site *cached = &java_cache(p)->sites[key >> (64 - JAVA_SITE_BITS)];

	java->pc = pc;
	if (cached->key == key && is_still_there(p, cached)) {
		java->site = *cached;
		return true;
	}
	java->site =
		(struct java_site){ key, .return_register = ON_STACK, .sp_register = ON_STACK };
	if (!study_site(p, is_exact))
		return false;
	/* An address that a broken stack led to may be in code that is still being written. */
	if (is_exact || java->site.is_returned_to)
		*cached = java->site;
	return true;
}
