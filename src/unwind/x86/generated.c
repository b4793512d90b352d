#include "unwind/x86/generated.h"

#include "base/scope.h"
#include "unwind/rule_rows.h"
#include "unwind/x86/function_ranges.h"
#include "unwind/x86/no_return.h"

/* The length of a push of rbx, rbp, or r12 to r15; else 0. */
static size_t saving_length(const uint8_t *bytes)
{
	if (bytes[0] == 0x53 || bytes[0] == 0x55)
		return 1;
	return bytes[0] == 0x41 && bytes[1] >= 0x54 && bytes[1] <= 0x57 ? 2 : 0;
}

static bool starts_function(const uint8_t *bytes, size_t size)
{
	if (size < 4)
		return false;

	const size_t pushed = saving_length(bytes);

	if (pushed)
		return saving_length(bytes + pushed) || bytes[pushed] == 0x48;
	return memcmp(bytes, "\xf3\x0f\x1e\xfa", 4) == 0 || /* endbr64 */
	       memcmp(bytes, "\x48\x83\xec", 3) == 0;	    /* sub $N, %rsp */
}

/* Data and leftovers lie between the pieces of code, so each is found by how it starts. */
static void list_snapshot(struct listing *listing, const struct code_snapshot *snapshot,
			  const struct trace_style *style)
{
	const size_t step = style ? 1 : FUNCTION_ALIGNMENT;
	size_t start = 0;
	uint32_t marks = 0;

	for (size_t at = -snapshot->address % step; at < snapshot->size; at += step) {
		const size_t head =
			style ? style->head_length(snapshot->bytes + at, snapshot->size - at)
			      : starts_function(snapshot->bytes + at, snapshot->size - at);

		if (!head)
			continue;
		listing_add(listing, snapshot->address + start, snapshot->bytes + start, at - start,
			    marks);
		start = at;
		at += head - 1;
		marks = style ? MARK_POINTED_AT : MARK_SYMBOL;
	}
	listing_add(listing, snapshot->address + start, snapshot->bytes + start,
		    snapshot->size - start, marks);
}

static bool survey_snapshots(struct survey *survey, struct listing *listing,
			     const struct trace_style *style)
{
	static const struct rule_table no_rules;

	if (!style) {
		listing_link(listing);
		no_return_mark_calls(listing, NULL);
		return survey_init(survey, listing, &no_rules);
	}
	array_for_each(op, &listing->ops) {
		/* Traces share the stubs by which they exit, whatever their frames. Only those
		 * push. */
		if (op->kind == OP_PUSH)
			op->kind = OP_EXIT;
		/* Nothing but a head may count as pointed at. */
		if (op->kind == OP_OTHER)
			op->marks &= ~MARK_DIRECT;
	}
	listing_link(listing);
	return survey_init_traces(survey, listing, &no_rules, &style->frame);
}

/* Where the function sets the size of its frame, or else its start. */
static uint64_t choose_witness(const struct listing *listing, struct address_range range)
{
	for (const struct op *op = &listing->ops.items[listing_find(listing, range.start)];
	     op_end(op) + sizeof(uint64_t) < range.end; op++)
		if (op->kind == OP_SUM && op->reg == DWARF_RSP)
			return op->address;
	return range.start;
}

static bool add_function(const struct survey *survey, const struct code_snapshot *snapshot,
			 struct address_range range, generated_list *functions)
{
	const struct listing *listing = survey->flow.listing;
	const uint32_t first = listing_find(listing, range.start);
	AUTO(rule_rows_deinit) struct rule_rows rows = rule_rows_over(range);
	struct generated_function function = {
		.witness_address = MIN(choose_witness(listing, range),
				       snapshot->address + snapshot->size - sizeof(uint64_t)),
		.keeps_frame_pointer = survey_function_of(survey, first)->keeps_frame_pointer
	};

	memcpy(&function.witness, snapshot->bytes + (function.witness_address - snapshot->address),
	       sizeof(function.witness));
	for (uint32_t i = first;
	     i < listing->ops.count && listing->ops.items[i].address < range.end; i++) {
		const struct op *op = &listing->ops.items[i];
		struct rule rule = survey_rule(survey, i);

		if (rule.kind == RULE_NONE)
			rule.kind = RULE_JIT;
		rule_rows_add(&rows, (struct address_range){ op->address, op_end(op) }, &rule);
	}
	return array_reserve(functions, 1) && rule_table_lay_out(&function.rules, &rows) &&
	       array_push(functions, function);
}

bool generated_find_functions(const struct code_snapshot *snapshots, size_t count,
			      const struct trace_style *style, generated_list *functions)
{
	AUTO(listing_deinit) struct listing listing = { .is_partial = true, .is_generated = true };
	AUTO(survey_deinit) struct survey survey = { 0 };
	AUTO_ARRAY range_list ranges = { 0 };
	const struct code_snapshot *snapshot = snapshots;

	for (size_t i = 0; i < count; i++)
		list_snapshot(&listing, &snapshots[i], style);
	if (!survey_snapshots(&survey, &listing, style) || !function_ranges_find(&survey, &ranges))
		return false;
	array_for_each(range, &ranges) {
		while (range->start >= snapshot->address + snapshot->size)
			snapshot++;
		range->end = MIN(range->end, snapshot->address + snapshot->size);
		if (snapshot->size >= sizeof(uint64_t) &&
		    !add_function(&survey, snapshot, *range, functions))
			return false;
	}
	return true;
}
