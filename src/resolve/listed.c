/*
 * The chain was read from the real stack, so it is the judge wherever the rules say that it is
 * sure. Elsewhere the LBR gives the caller, and after that the chain is a guess behind a gap.
 */
#include "resolve/listed.h"

#include <linux/perf_event.h>
#include <string.h>

#include "resolve/lbr_entries.h"
#include "resolve/verdict.h"
#include "unwind/rule_rows.h"
#include "unwind/x86/instruction.h"

/* Whether rbp, from which the kernel began its chain, was still a frame pointer. */
enum chain_trust {
	CHAIN_SOUND,
	CHAIN_UNSURE,  /* code of which nothing is known came between */
	CHAIN_SUSPECT, /* a function that has another use for rbp came between */
};

enum frame_style {
	STYLE_FRAME_POINTER,
	STYLE_LEAVES_RBP,
	STYLE_REUSES_RBP,
	STYLE_UNKNOWN,
};

struct merge {
	const struct stack_scope *scope;
	struct frame_list *list;
	bool is_foreign;
	struct lbr_entries entries;
	struct address_list chain; /* the return addresses not yet used */
	enum chain_trust trust;
	uint8_t flags;

	/* Of the oldest frame so far. */
	uint64_t address;
	struct rule rule; /* RULE_NONE for foreign code */
	enum frame_style style;
};

/* Between `push %rbp` and `mov %rsp, %rbp`, rbp is saved but still the caller's. */
static bool is_about_to_set_rbp(struct code_address where)
{
	static const uint8_t move[] = { 0x48, 0x89, 0xe5 };
	uint8_t bytes[sizeof(move)];

	return where.code->binary->image &&
	       image_read(where.code->binary->image, where.address, bytes, sizeof(bytes)) ==
		       sizeof(bytes) &&
	       memcmp(bytes, move, sizeof(move)) == 0;
}

static enum frame_style style_of(const struct rule *rule, struct code_address where)
{
	if (rule->kind == RULE_JIT || rule_uses_frame_pointer(rule))
		return STYLE_FRAME_POINTER;
	if (rule->kind == RULE_PLT)
		return STYLE_LEAVES_RBP;
	if (rule->kind != RULE_OFFSET || rule->base_register != DWARF_RSP)
		return STYLE_UNKNOWN;

	/* gcc's unwind data still names the slot after rbp has been popped from it. */
	const bool is_popped = rule->saved_rbp != REGISTER_LOST && -rule->saved_rbp > rule->offset;

	return rule->saved_rbp == REGISTER_KEPT || is_popped || is_about_to_set_rbp(where)
		       ? STYLE_LEAVES_RBP
		       : STYLE_REUSES_RBP;
}

static void add_frame(struct merge *merge, uint64_t address, enum location_precision precision,
		      enum frame_source source)
{
	const struct code_address where = scope_find(merge->scope, address);

	frame_list_add(merge->list, scope_add_location(merge->scope, where, precision), source,
		       REASON_NONE);
	merge->address = address;
	if (!merge->is_foreign)
		merge->rule = process_find_rule(merge->scope->process, address);
	merge->style = style_of(&merge->rule, where);
}

/* Why the caller of the oldest frame cannot be told, where the code is to blame. */
static enum break_reason blame_code(const struct merge *merge, enum break_reason otherwise)
{
	if (merge->is_foreign)
		return REASON_FOREIGN_CODE;
	if (merge->rule.kind == RULE_UNMAPPED && merge->scope->process->lacks_unproven)
		return REASON_UNPROVEN_MAPPING;
	if (merge->rule.kind == RULE_NO_BINARY || merge->rule.kind == RULE_UNMAPPED)
		return REASON_MISSING_BINARY;
	return merge->rule.kind == RULE_JIT ? REASON_JIT_CODE : otherwise;
}

/* Judges a step out of the oldest frame, and adds what comes before its caller. False if refused.
 */
static bool take_step(struct merge *merge, struct step_claim claim, enum frame_source source)
{
	claim.newer = merge->address;

	const struct step_verdict verdict = verdict_on_step(merge->scope, &claim);
	const struct code_address called = scope_find(merge->scope, claim.target);

	if (verdict.rejection)
		return false;
	if (verdict.follows_gap)
		frame_list_add(merge->list, 0, SOURCE_GAP,
			       blame_code(merge, REASON_NO_FRAME_POINTER));
	if (verdict.shows_target)
		frame_list_add(merge->list, scope_add_location(merge->scope, called, IN_FUNCTION),
			       source, REASON_NONE);
	return true;
}

static void use_chain_entry(struct merge *merge)
{
	merge->chain.items++;
	merge->chain.count--;
	merge->trust = CHAIN_SOUND;
}

struct return_site {
	uint64_t address;
	uint64_t target; /* of its call, where that is direct; else 0 */
	bool is_called;	 /* else it is a signal's trampoline or the like */
};

/* False unless the chain's next entry can be a return address. */
static bool check_chain_entry(const struct merge *merge, struct return_site *site)
{
	if (!merge->chain.count)
		return false;
	*site = (struct return_site){ .address = merge->chain.items[0], .is_called = true };

	const struct code_address where = scope_find(merge->scope, site->address - 1);
	struct instruction call;

	if (!where.code || !where.code->binary->image || merge->is_foreign)
		return where.code;
	site->is_called = !(code_rule(where.code, where.address).flags & RULE_NOT_CALLED);
	if (!site->is_called)
		return true;
	if (!instruction_find_call(where.code->binary->image, where.address + 1, 0, &call))
		return false;
	site->target = call.target ? site->address + (call.target - call.next) : 0;
	return true;
}

static enum call_fit fit_of(const struct merge *merge, uint64_t target)
{
	return target ? scope_call_fit(merge->scope, target, merge->address) : FIT_UNKNOWN;
}

static void add_return_site(struct merge *merge, const struct return_site *site,
			    enum frame_source source)
{
	use_chain_entry(merge);
	add_frame(merge, site->address - site->is_called,
		  site->is_called ? AT_CALL : AT_INSTRUCTION, source);
}

static bool step_by_frame_pointer(struct merge *merge)
{
	struct return_site site;

	if (merge->style != STYLE_FRAME_POINTER || merge->trust != CHAIN_SOUND ||
	    !check_chain_entry(merge, &site))
		return false;

	struct lbr_entries rest = merge->entries;
	const uint64_t lbr_target = lbr_entries_take_return(&rest, site.address);
	const uint64_t target = site.target ?: lbr_target;
	const struct step_claim claim = { merge->rule.kind == RULE_JIT ? STEP_JIT : STEP_FP,
					  .target = target, .fit = fit_of(merge, target),
					  .is_in_lbr = lbr_target };
	const enum frame_source source = lbr_target ? SOURCE_LBR : SOURCE_FP;

	/* Some generated code builds no frame, and then the LBR may know better. */
	if (claim.kind == STEP_JIT &&
	    (claim.fit == FIT_NONE || rest.count + 1 < merge->entries.count))
		return false;
	if (!take_step(merge, claim, source))
		return false;
	/* Entries that lack a live call are dead, or too few to be of use. */
	merge->entries = rest;
	if (!lbr_target && site.is_called)
		merge->entries.count = 0;
	add_return_site(merge, &site, source);
	return true;
}

static void pass_over_frame(struct merge *merge)
{
	if (merge->style == STYLE_REUSES_RBP)
		merge->trust = CHAIN_SUSPECT;
	else if (merge->style == STYLE_UNKNOWN)
		merge->trust = MAX(merge->trust, CHAIN_UNSURE);
}

static bool step_by_lbr(struct merge *merge)
{
	const bool may_have_frame =
		merge->style == STYLE_FRAME_POINTER || merge->style == STYLE_UNKNOWN;
	struct lbr_call call;

	if (!lbr_entries_take_caller(&merge->entries, merge->address, &call))
		return false;
	if (may_have_frame && merge->chain.count &&
	    lbr_call_returns_to(merge->scope, call.inside, merge->chain.items[0])) {
		use_chain_entry(merge);
	} else {
		merge->flags |= SAMPLE_UNCHECKED;
		pass_over_frame(merge);
		/* The chain should have had this call, or one that the gap hides. */
		if (call.follows_gap ||
		    (merge->style == STYLE_FRAME_POINTER && merge->rule.kind != RULE_JIT))
			merge->trust = CHAIN_SUSPECT;
	}
	if (call.follows_gap)
		frame_list_add(merge->list, 0, SOURCE_GAP, REASON_DEAD_ENTRY);
	else
		take_step(merge,
			  (struct step_claim){ STEP_LBR, .target = call.target, .fit = call.fit,
					       .is_in_lbr = true },
			  SOURCE_LBR);
	add_frame(merge, call.inside, AT_CALL, SOURCE_LBR);
	return true;
}

static bool step_by_guess(struct merge *merge)
{
	struct return_site site;

	pass_over_frame(merge);
	if (merge->trust == CHAIN_SUSPECT || !check_chain_entry(merge, &site))
		return false;

	const struct step_claim claim = { STEP_GUESS, .target = site.target,
					  .fit = fit_of(merge, site.target),
					  .is_newer_frameless = merge->style == STYLE_LEAVES_RBP };

	/* A sure step that does not fit has read something other than a frame. */
	if (claim.fit == FIT_NONE && merge->style == STYLE_FRAME_POINTER &&
	    merge->rule.kind != RULE_JIT)
		return false;
	if (!take_step(merge, claim, SOURCE_FP))
		return false;
	if (!lbr_entries_take_return(&merge->entries, site.address))
		merge->entries.count = 0;
	add_return_site(merge, &site, SOURCE_FP);
	return true;
}

static enum break_reason reason_for_end(const struct merge *merge, const struct raw_sample *raw)
{
	if (!raw->chain.count && !raw->branches)
		return merge->is_foreign ? REASON_FOREIGN_CODE : REASON_NOT_RECORDED;
	if (merge->entries.count)
		return REASON_DEAD_ENTRY;
	if (merge->style == STYLE_FRAME_POINTER && merge->trust == CHAIN_SOUND &&
	    !merge->chain.count && raw->chain.count >= PERF_MAX_STACK_DEPTH / 2)
		return REASON_DEPTH_LIMIT;
	if (raw->branch_count && !merge->is_foreign)
		return REASON_LBR_ENDED;
	return blame_code(merge, merge->style == STYLE_FRAME_POINTER ? REASON_BAD_RETURN_ADDRESS
								     : REASON_NO_FRAME_POINTER);
}

uint8_t listed_merge(const struct stack_scope *scope, const struct raw_sample *raw,
		     struct frame_list *list)
{
	struct merge merge = { .scope = scope, .list = list, .is_foreign = raw->is_foreign };

	if (!raw->user_ip) {
		frame_list_add(list, 0, SOURCE_TRUNCATED, REASON_NOT_RECORDED);
		return 0;
	}
	merge.entries = (struct lbr_entries){ scope, raw->branches,
					      raw->is_foreign ? 0 : raw->branch_count };
	if (raw->chain.count)
		merge.chain = (struct address_list){ raw->chain.items + 1, raw->chain.count - 1 };
	add_frame(&merge, raw->user_ip, AT_INSTRUCTION, SOURCE_IP);
	while (merge.rule.kind != RULE_ROOT) {
		if (!step_by_frame_pointer(&merge) && !step_by_lbr(&merge) &&
		    !step_by_guess(&merge)) {
			frame_list_add(list, 0, SOURCE_TRUNCATED, reason_for_end(&merge, raw));
			break;
		}
	}
	return merge.flags;
}
