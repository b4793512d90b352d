#include "resolve/verdict.h"

#include <string.h>

#include "base/text.h"
#include "resolve/generated_frame.h"
#include "unwind/x86/function_parts.h"

static bool is_stub_of(struct code_address target, struct code_address newer)
{
	const char *stub = code_symbol_at(target.code, target.address);

	if (!stub || !text_ends_with(stub, "@plt") || !newer.code->binary->image)
		return false;

	const char *function = code_function_name(newer.code, newer.address);

	return function && text_starts_with(stub, function) &&
	       strcmp(stub + strlen(function), "@plt") == 0;
}

enum call_fit verdict_on_call(struct code_address target, struct code_address newer)
{
	if (!target.code || !newer.code)
		return FIT_UNKNOWN;

	const enum call_fit fit = call_fit(target.code, target.address, newer.code, newer.address);

	if (fit == FIT_EXACT || !target.code->binary->image)
		return fit;
	if (fit == FIT_UNKNOWN && is_stub_of(target, newer))
		return FIT_EXACT;
	return target.code == newer.code &&
			       function_parts_share_name(target.code, target.address, newer.address)
		       ? FIT_EXACT
		       : fit;
}

/* Without names, a jump to another part of the same function looks like a tail call. */
static bool is_sure_tail_call(const struct stack_scope *scope, const struct step_claim *claim,
			      struct code_address newer)
{
	const struct code_address target = scope_find(scope, claim->target);

	if (code_rule(target.code, target.address).flags & RULE_JUMPS_AS_WRAPPER)
		return false;
	return target.code != newer.code ||
	       !function_parts_may_be_one(newer.code, target.address, newer.address);
}

static struct step_verdict judge_guess(const struct step_claim *claim, struct code_address newer)
{
	const struct rule rule =
		newer.code ? code_rule(newer.code, newer.address) : (struct rule){ 0 };

	/* The code is known to be rewriting the stack, so nothing on it can be believed. */
	if (rule.kind == RULE_UNSUPPORTED && rule_is_stated(&rule))
		return (struct step_verdict){ .rejection = REASON_UNSUPPORTED_RULE };
	/* A function that leaves only by returning owns the frame that rbp points at. */
	return (struct step_verdict){ .follows_gap =
					      claim->fit != FIT_EXACT || claim->is_newer_frameless,
				      .shows_target =
					      claim->fit == FIT_NONE && claim->is_newer_frameless };
}

/* Generated code may have no frame, and then rbp leads past its caller. */
static struct step_verdict judge_step_out_of_jit(const struct process *process,
						 const struct step_claim *claim)
{
	if (claim->fit == FIT_NONE)
		return (struct step_verdict){ .follows_gap = true, .may_be_stale = true };
	if (claim->is_in_lbr || process->has_framed_jit)
		return (struct step_verdict){ .may_be_stale = true };

	const bool has_frame = process->is_live && generated_frame_is_built(process, claim->newer);

	return (struct step_verdict){ .follows_gap = !has_frame, .may_be_stale = !has_frame };
}

struct step_verdict verdict_on_step(const struct stack_scope *scope, const struct step_claim *claim)
{
	const struct code_address newer = scope_find(scope, claim->newer);
	const enum step_kind kind = claim->kind;
	const enum call_fit fit = claim->fit;
	struct step_verdict verdict = { 0 };

	if (kind == STEP_GUESS)
		verdict = judge_guess(claim, newer);
	else if (kind == STEP_JIT)
		verdict = judge_step_out_of_jit(scope->process, claim);
	else if (kind == STEP_SEARCH && (fit == FIT_TAIL || fit >= FIT_DOUBTFUL))
		verdict.rejection = REASON_DEAD_ENTRY;
	else if (fit == FIT_NONE)
		verdict.rejection = REASON_BAD_RETURN_ADDRESS;
	else if (fit == FIT_TAIL_DIRECT || (fit == FIT_TAIL && kind != STEP_FP))
		verdict.shows_target = is_sure_tail_call(scope, claim, newer);
	/* Not even the LBR is sure there, since Java's interpreter calls by jumping. */
	verdict.follows_gap |= kind != STEP_RUNTIME && scope->process->has_frameless_jit &&
			       newer.code && newer.code->binary->kind == MODULE_JIT;
	return verdict;
}
