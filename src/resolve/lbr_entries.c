/*
 * Normally each entry called the function that holds the next newer call site. Where one did not,
 * either it is dead, since longjmp or an exception left its function without a return, or an entry
 * is missing, as that of a signal handler is.
 */
#include "resolve/lbr_entries.h"

#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "resolve/verdict.h"
#include "unwind/x86/function_parts.h"
#include "unwind/x86/instruction.h"

#define PLT_SUFFIX "@plt"
#define SHORTEST_CALL 2
#define TAIL_CALL_HOPS 3

/* How many of the newest entries may lie inside longjmp or the unwinder when it jumps. */
#define ESCAPE_DEPTH 3

static struct image *image_of(struct code_address where)
{
	return where.code ? where.code->binary->image : NULL;
}

static const char *function_name(struct code_address where)
{
	return (image_of(where) ? code_function_name(where.code, where.address) : NULL) ?: "";
}

static const char *target_name(struct code_address target)
{
	return (image_of(target) ? code_symbol_at(target.code, target.address) : NULL) ?: "";
}

/* Follows direct tail calls: those of pthread_kill, for one, never lead to a signal's handler. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static bool tail_calls_may_lead(struct code_address called, struct code_address newer,
				int hops_left)
{
	const struct address_range function = code_function(called.code, called.address);
	struct instruction jump;

	for (uint64_t at = function.start; at < function.end; at = jump.next) {
		if (!hops_left || !instruction_decode(image_of(called), at, &jump))
			return true;
		if (!instruction_is_jump(&jump) ||
		    (jump.target >= function.start && jump.target < function.end))
			continue;

		const struct code_address next = { called.code, jump.target };
		const enum call_fit fit = jump.target ? verdict_on_call(next, newer) : FIT_UNKNOWN;

		if (fit == FIT_TAIL ? tail_calls_may_lead(next, newer, hops_left - 1)
				    : fit <= FIT_UNKNOWN)
			return true;
	}
	return false;
}

enum call_fit scope_call_fit(const struct stack_scope *scope, uint64_t target, uint64_t newer)
{
	const struct code_address called = scope_find(scope, target),
				  code = scope_find(scope, newer);

	if (!image_of(called) || !code.code)
		return FIT_UNKNOWN;

	const enum call_fit fit = verdict_on_call(called, code);

	return fit == FIT_TAIL && !tail_calls_may_lead(called, code, TAIL_CALL_HOPS) ? FIT_DOUBTFUL
										     : fit;
}

/* False if no call lies there, as with entries from before an exec. */
static bool find_call_end(const struct stack_scope *scope, uint64_t call_site, uint64_t *inside)
{
	const struct code_address site = scope_find(scope, call_site);
	struct instruction call;

	*inside = call_site;
	if (!image_of(site))
		return site.code;
	if (!instruction_decode(image_of(site), site.address, &call) || !instruction_is_call(&call))
		return false;
	*inside += call.decoded.length - 1;
	return true;
}

bool lbr_call_returns_to(const struct stack_scope *scope, uint64_t inside, uint64_t return_addr)
{
	const uint64_t distance = return_addr - inside;

	if (image_of(scope_find(scope, inside)))
		return distance == 1;
	return distance >= SHORTEST_CALL && distance <= ZYDIS_MAX_INSTRUCTION_LENGTH;
}

static void use_up(struct lbr_entries *entries, uint32_t count)
{
	entries->items += count;
	entries->count -= count;
}

uint64_t lbr_entries_take_return(struct lbr_entries *entries, uint64_t return_addr)
{
	for (uint32_t i = 0; i < entries->count; i++) {
		const struct branch entry = entries->items[i];
		uint64_t inside;

		if (return_addr - entry.call_site <= ZYDIS_MAX_INSTRUCTION_LENGTH &&
		    find_call_end(entries->scope, entry.call_site, &inside) &&
		    lbr_call_returns_to(entries->scope, inside, return_addr)) {
			use_up(entries, i + 1);
			return entry.target;
		}
	}
	return 0;
}

/* These are reached by a stub or end in an indirect jump, and so would seem to fit anything. */
static bool has_just_escaped(const struct lbr_entries *entries)
{
	static const char *const escapes[] = { "longjmp",	 "_Unwind_RaiseException",
					       "_Unwind_Resume", "_Unwind_ForcedUnwind",
					       "__cxa_throw",	 "__cxa_rethrow",
					       "setcontext",	 "swapcontext" };

	for (uint32_t i = 0; i < MIN(entries->count, ESCAPE_DEPTH); i++) {
		const char *name =
			target_name(scope_find(entries->scope, entries->items[i].target));

		for (size_t j = 0; j < COUNT_OF(escapes); j++)
			if (strstr(name, escapes[j]))
				return true;
	}
	return false;
}

/* Whether the function around one address holds the other, perhaps in a part that was split off. */
static bool function_holds(struct code *code, uint64_t address, uint64_t other)
{
	const struct address_range function = code_function(code, address);

	/* With its bounds unknown, it may hold anything. */
	return !function.end || call_fit(code, function.start, code, other) == FIT_EXACT;
}

/* If a function that made an older call is running again, the calls since then have ended. */
static bool made_an_older_call(const struct lbr_entries *entries, struct code_address where)
{
	for (uint32_t i = 0; image_of(where) && i < entries->count; i++) {
		const struct code_address site =
			scope_find(entries->scope, entries->items[i].call_site);

		if (site.code == where.code &&
		    (function_holds(where.code, where.address, site.address) ||
		     function_holds(where.code, site.address, where.address)))
			return true;
	}
	return false;
}

/* To be live, the entry would have to recurse by way of another library's tail call. */
static bool is_unlikely_stub(const struct lbr_entries *entries, struct code_address newer)
{
	const struct code_address called = scope_find(entries->scope, entries->items[0].target);
	const char *stub = target_name(called);

	if (!text_ends_with(stub, PLT_SUFFIX) || !made_an_older_call(entries, newer))
		return false;

	AUTO_FREE char *name = strndup(stub, strlen(stub) - strlen(PLT_SUFFIX));

	return name && image_find_function(image_of(newer), name, NULL) != FUNCTION_PLAIN;
}

/* Of two entries that called the function, the newer may be a dead recursion. */
static bool skip_dead_entries(struct lbr_entries *entries, uint64_t newer)
{
	uint32_t found = 0, fitting = 0;

	for (uint32_t i = 1; i < entries->count; i++) {
		if (scope_call_fit(entries->scope, entries->items[i].target, newer) <=
		    FIT_TAIL_DIRECT) {
			found = i;
			fitting++;
		}
	}
	if (fitting == 1)
		use_up(entries, found);
	return fitting == 1;
}

/* Dead entries that have pushed all the live ones out cannot reach the bottom of the stack. */
static bool reach_the_bottom(const struct lbr_entries *entries)
{
	for (uint32_t i = 0; i < entries->count; i++) {
		const uint64_t site = entries->items[i].call_site;

		if (process_find_rule(entries->scope->process, site).kind == RULE_ROOT ||
		    strcmp(function_name(scope_find(entries->scope, site)), "main") == 0)
			return true;
	}
	return false;
}

/* Only the missing binary could show that the call went to a stub, and straight on from there. */
static bool leaves_missing_binary(const struct lbr_entries *entries, struct code_address newer)
{
	const struct code_address called = scope_find(entries->scope, entries->items[0].target);

	return called.code && called.code->binary->kind == MODULE_BY_OFFSET && image_of(newer);
}

static bool find_caller(struct lbr_entries *entries, uint64_t newer, bool *follows_gap)
{
	const enum call_fit fit = scope_call_fit(entries->scope, entries->items[0].target, newer);
	const struct code_address where = scope_find(entries->scope, newer);
	const bool is_signal_frame =
		process_find_rule(entries->scope->process, newer).kind == RULE_SIGNAL;
	const bool is_unjudged = leaves_missing_binary(entries, where);

	*follows_gap = is_signal_frame;
	if (is_signal_frame || fit <= FIT_TAIL_DIRECT ||
	    (fit <= FIT_UNKNOWN && !is_unjudged && !has_just_escaped(entries) &&
	     !is_unlikely_stub(entries, where)))
		return true;
	if (made_an_older_call(entries, where))
		return skip_dead_entries(entries, newer);
	*follows_gap = true;
	return is_unjudged || reach_the_bottom(entries);
}

bool lbr_entries_take_caller(struct lbr_entries *entries, uint64_t newer, struct lbr_call *call)
{
	if (!entries->count || !find_caller(entries, newer, &call->follows_gap) ||
	    !find_call_end(entries->scope, entries->items[0].call_site, &call->inside))
		return false;
	call->target = entries->items[0].target;
	call->fit =
		call->follows_gap ? FIT_NONE : scope_call_fit(entries->scope, call->target, newer);
	use_up(entries, 1);
	return true;
}
