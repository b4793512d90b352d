#include "unwind/x86/no_return.h"

#include <fnmatch.h>

#include "base/scope.h"
#include "base/table.h"
#include "binary/symbol_table.h"

/* Each round learns of one more level of callers. Real programs settle in far fewer. */
#define MAX_ROUNDS 48

struct callee {
	uint64_t address;
	uint32_t call_count;
	uint32_t plain_count; /* calls whose sequel has no other reason to be there */
	bool never_returns;
};

/* Of a function in another binary there is only the name. These are the standard libraries'. */
static bool is_known_by_name(struct image *image, uint64_t address)
{
	static const char *const patterns[] = {
		"abort@plt",
		"exit@plt",
		"_[eE]xit@plt",
		"quick_exit@plt",
		"pthread_exit@plt",
		"__assert*_fail@plt",
		"__stack_chk_fail@plt",
		"__chk_fail@plt",
		"longjmp@plt",
		"_longjmp@plt",
		"siglongjmp@plt",
		"__longjmp_chk@plt",
		"err@plt",
		"errx@plt",
		"_Unwind_Resume@plt",
		"__cxa_*throw*@plt",
		"__cxa_bad_*@plt",
		"__cxa_call_unexpected@plt",
		"_ZSt9terminatev@plt",
		"_ZSt[0-9][0-9]__throw_*@plt",
	};
	const struct image_symbol *symbols;
	const size_t count = image_symbols(image, &symbols);
	const struct image_symbol *symbol = symbol_before(symbols, count, address);

	for (size_t i = 0; symbol && symbol->start == address && i < COUNT_OF(patterns); i++)
		if (fnmatch(patterns[i], symbol->name, 0) == 0)
			return true;
	return false;
}

/* Code is there to be run. If nothing else leads to what follows a call, the call returns. */
static uint32_t judge_by_sequel(const struct listing *listing, uint32_t call)
{
	const uint32_t next = listing_next(listing, call);
	const uint32_t sequel = listing_skip_filler(listing, next);

	if (sequel == NO_OP || (listing->ops.items[sequel].marks & MARK_CALLED))
		return MARK_NEVER_RETURNS;
	if (sequel != next || (listing->ops.items[sequel].marks & MARKS_OF_LABELS))
		return MARK_MAY_NOT_RETURN;
	return 0;
}

/* Whether a return can be reached from an op, by what is known of the others so far. */
static bool leads_to_return(const struct listing *listing, const bool *returns, uint32_t index)
{
	const struct op *op = &listing->ops.items[index];
	const bool target_returns = op->target == NO_OP || returns[op->target];
	const bool next_returns = op_goes_on(op) && ((op->marks & MARK_LAST) || returns[index + 1]);

	if (op->kind == OP_CALL)
		return target_returns && (next_returns || (op->marks & MARK_LAST));
	if (op_jumps(op))
		return target_returns || next_returns;
	return next_returns || op->kind == OP_RETURN || op->kind == OP_INVALID;
}

static void mark_calls_of_dead_ends(struct listing *listing)
{
	AUTO_FREE bool *returns = calloc(listing->ops.count + 1, sizeof(bool));
	bool has_changed = true;

	listing->out_of_memory |= !returns;
	for (int round = 0; returns && has_changed && round < MAX_ROUNDS; round++) {
		has_changed = false;
		for (uint32_t i = listing->ops.count; i-- > 0;)
			if (!returns[i] && leads_to_return(listing, returns, i))
				has_changed = returns[i] = true;
	}
	if (!returns)
		return;
	array_for_each(op, &listing->ops)
		if (op->kind == OP_CALL && op->target != NO_OP && !returns[op->target])
			op->marks |= has_changed ? MARK_MAY_NOT_RETURN : MARK_NEVER_RETURNS;
}

static void count_call(struct table *callees, struct image *image, const struct op *call)
{
	const uint64_t address = op_target_address(call);
	bool is_new;
	struct callee *callee = table_add(callees, &address, &is_new);

	if (!callee)
		return;
	if (is_new && image && call->target == NO_OP)
		callee->never_returns = is_known_by_name(image, address);
	callee->call_count++;
	/* Where no filler is needed, the next function follows at once. */
	callee->plain_count += !(call->marks & (MARK_NEVER_RETURNS | MARK_MAY_NOT_RETURN)) &&
			       op_end(call) % FUNCTION_ALIGNMENT != 0;
}

void no_return_mark_calls(struct listing *listing, struct image *image)
{
	AUTO(table_deinit) struct table callees = TABLE_OF(struct callee, address);

	for (uint32_t i = 0; i < listing->ops.count; i++) {
		struct op *op = &listing->ops.items[i];

		if (op->kind != OP_CALL)
			continue;
		op->marks |= judge_by_sequel(listing, i);
		if (op->marks & MARK_DIRECT)
			count_call(&callees, image, op);
	}
	/* If most calls of a function are in doubt, so is one that ends where a function could
	 * start. */
	array_for_each(op, &listing->ops) {
		const uint64_t address = op_target_address(op);
		const struct callee *callee = op->kind == OP_CALL && (op->marks & MARK_DIRECT)
						      ? table_find(&callees, &address)
						      : NULL;

		if (callee && callee->never_returns)
			op->marks |= MARK_NEVER_RETURNS;
		else if (callee && 2 * callee->plain_count < callee->call_count &&
			 op_end(op) % FUNCTION_ALIGNMENT == 0)
			op->marks |= MARK_MAY_NOT_RETURN;
	}
	mark_calls_of_dead_ends(listing);
}
