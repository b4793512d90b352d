#include "unwind/bare_code.h"

#include <string.h>

#include "base/scope.h"
#include "binary/symbol_table.h"
#include "unwind/rule_rows.h"
#include "unwind/x86/far_jumps.h"
#include "unwind/x86/function_edges.h"
#include "unwind/x86/function_ranges.h"
#include "unwind/x86/jump_table.h"
#include "unwind/x86/no_return.h"

/* A binary with no more bare code than this is read whole, so cold parts find their functions. */
#define MAX_READ_AT_ONCE (4 << 20)
/* With more than this, a function whose two ends are clear is read alone, which is quicker. */
#define MAX_QUICK_READ (1 << 20)
/* Otherwise a window around the address is read. It grows until it holds the whole function. */
#define MIN_REACH (2 << 10)
#define MAX_REACH (512 << 10)
/* In up to this much code, a cold part's function is searched for. That is slow, so reach far. */
#define MAX_SEARCHED_SIZE (64 << 20)
#define MIN_SEARCHED_REACH (32 << 10)
#define SOURCE_MARGIN (32 << 10)

struct reading {
	struct rule_table *table;
	struct image *image;
	const struct rule_advisor *advisor;
	struct listing listing;
	struct survey survey;
};

static void reading_deinit(struct reading *reading)
{
	survey_deinit(&reading->survey);
	listing_deinit(&reading->listing);
	reading->survey = (struct survey){ 0 };
}

/* A cold part is entered by a jump, with its function's frame in place. */
static uint32_t marks_of(const struct image_symbol *symbol)
{
	return strstr(symbol->name, ".cold") ? 0 : MARK_SYMBOL;
}

/* Each symbol starts a new stretch, so that data before it cannot garble its first instruction. */
static void list_range(struct reading *reading, struct address_range range)
{
	AUTO_FREE uint8_t *bytes = malloc(range.end - range.start);
	const size_t size =
		bytes ? image_read(reading->image, range.start, bytes, range.end - range.start) : 0;
	const struct image_symbol *symbols;
	const size_t count = image_symbols(reading->image, &symbols);
	size_t next = sorted_count_below(symbols, count, start, range.start);
	uint32_t marks = 0;

	reading->listing.out_of_memory |= !bytes;
	for (size_t done = 0; done < size; next++) {
		const size_t end =
			next < count ? MIN(symbols[next].start - range.start, size) : size;

		listing_add(&reading->listing, range.start + done, bytes + done, end - done, marks);
		marks = next < count ? marks_of(&symbols[next]) : 0;
		done = end;
	}
}

static bool survey_listing(struct reading *reading)
{
	listing_link(&reading->listing);
	jump_tables_read(&reading->listing, reading->image);
	no_return_mark_calls(&reading->listing, reading->image);
	return survey_init(&reading->survey, &reading->listing, reading->table);
}

/* Adds what the symbol of its function says of a rule. */
static struct rule rule_at(const struct reading *reading, uint32_t index)
{
	const struct op *ops = reading->listing.ops.items;
	const uint32_t start = reading->survey.flow.points[index].function;
	struct rule rule = survey_rule(&reading->survey, index);
	const struct image_symbol *symbols;

	if (rule.kind == RULE_NONE || !(ops[start].marks & MARK_SYMBOL))
		return rule;

	const size_t count = image_symbols(reading->image, &symbols);

	if (reading->advisor->keeps_frame_pointer(
		    symbol_before(symbols, count, ops[start].address)->name))
		rule.flags |= RULE_KEEPS_FP;
	/* At the start of a function that has a name and is called, the ABI itself gives the rule.
	 */
	if (index == start && (ops[start].marks & MARK_CALLED))
		rule.origin = ORIGIN_ABI;
	return rule;
}

/* Whether an op has the rule of an earlier one, which is quicker to tell than to work out. */
static bool shares_rule(const struct reading *reading, uint32_t index, uint32_t earlier)
{
	const struct op *ops = reading->listing.ops.items;
	const struct flow_point *points = reading->survey.flow.points;

	return !((ops[index].marks | ops[earlier].marks) &
		 (MARKS_OF_FUNCTIONS | MARK_OVERLAPPED)) &&
	       points[index].rule == points[earlier].rule &&
	       points[index].function == points[earlier].function;
}

/* Filler between two functions is never run, and would only cost a row. */
static bool is_idle(const struct reading *reading, uint32_t index, uint32_t earlier)
{
	const struct flow_point *points = reading->survey.flow.points;

	return reading->listing.ops.items[index].kind == OP_FILLER &&
	       points[index].state != POINT_KEPT && points[earlier].height == ENTRY_HEIGHT;
}

static void add_rows(const struct reading *reading, struct address_range wanted,
		     struct rule_rows *rows)
{
	const struct op *ops = reading->listing.ops.items;
	const size_t count = reading->listing.ops.count;
	struct rule rule = { .kind = RULE_NONE };
	uint64_t start = wanted.start;
	uint32_t first = NO_OP; /* of the row that is being made */

	for (uint32_t i = sorted_count_below(ops, count, address, wanted.start);
	     i < count && ops[i].address < wanted.end; i++) {
		if (first != NO_OP &&
		    (is_idle(reading, i, first) || shares_rule(reading, i, first)))
			continue;
		rule_rows_add(rows, (struct address_range){ start, ops[i].address }, &rule);
		rule = rule_at(reading, i);
		start = ops[i].address;
		first = i;
	}
	rule_rows_add(rows, (struct address_range){ start, wanted.end }, &rule);
}

/* Takes those that start in the range, in which none is known yet. */
static bool add_functions(const struct reading *reading, struct address_range range)
{
	range_list *all = image_found_functions(reading->image);
	AUTO_ARRAY range_list found = { 0 };

	if (!function_ranges_find(&reading->survey, &found) || !array_reserve(all, found.count + 1))
		return false;

	const size_t first = sorted_count_below(found.items, found.count, start, range.start);
	const size_t count = sorted_count_below(found.items, found.count, start, range.end) - first;
	struct address_range *place =
		all->items + sorted_count_below(all->items, all->count, start, range.start);

	memmove(place + count, place, (all->items + all->count - place) * sizeof(*place));
	for (size_t i = 0; i < count; i++)
		place[i] = (struct address_range){ found.items[first + i].start,
						   MIN(found.items[first + i].end, range.end) };
	all->count += count;
	return true;
}

/* Settles the ranges: each address in them gets a rule, or RULE_NONE. */
static bool settle(struct reading *reading, const struct address_range *ranges, size_t count)
{
	AUTO(rule_rows_deinit) struct rule_rows rows = rule_rows_over(reading->table->code);

	for (size_t i = 0; i < count; i++)
		add_rows(reading, ranges[i], &rows);
	return rule_table_amend(reading->table, &rows) &&
	       add_functions(reading,
			     (struct address_range){ ranges[0].start, ranges[count - 1].end });
}

static bool read_all(struct reading *reading)
{
	AUTO_ARRAY range_list gaps = { 0 };

	if (!rule_table_list_pending(reading->table, &gaps) || !gaps.count)
		return false;
	array_for_each(gap, &gaps)
		list_range(reading, *gap);
	if (!survey_listing(reading) || !settle(reading, gaps.items, gaps.count))
		return false;
	reading->table->bare_size = 0;
	return true;
}

/* Whether all that comes before the op can be left out without harm to what follows. */
static bool is_clean_cut(const struct reading *reading, uint32_t index)
{
	const struct op *op = &reading->listing.ops.items[index];
	const struct flow_point *point = &reading->survey.flow.points[index];

	if (point->state != POINT_KEPT || point->function != index)
		return false;
	if (op->marks & (MARKS_OF_FUNCTIONS | MARK_SET_APART))
		return true;
	/* A block with an empty frame may be any function's, but only a start builds one at once.
	 */
	return op->address % FUNCTION_ALIGNMENT == 0 &&
	       !(op->marks & (MARK_JUMPED_TO | MARK_LAST)) &&
	       (op->kind == OP_PUSH || op[1].kind == OP_PUSH);
}

/* The part of a window that holds only whole functions. Its ends in `pending` are clean. */
static struct address_range find_whole_functions(const struct reading *reading,
						 struct address_range window,
						 struct address_range pending)
{
	const struct listing *listing = &reading->listing;
	struct address_range whole = { window.end, window.start };

	for (uint32_t i = 0; i < listing->ops.count; i++) {
		if (!is_clean_cut(reading, i))
			continue;
		whole.start = MIN(whole.start, listing->ops.items[i].address);
		whole.end = listing->ops.items[i].address;
	}
	if (window.start == pending.start)
		whole.start = pending.start;
	if (window.end == pending.end)
		whole.end = pending.end;
	return whole;
}

/* Cold parts make no sense without their functions, and leave much of a window without rules. */
static bool looks_cold(const struct reading *reading, struct address_range range)
{
	size_t count = 0, unreached = 0;

	for (uint32_t i = 0; i < reading->listing.ops.count; i++) {
		const struct op *op = &reading->listing.ops.items[i];

		if (op->kind == OP_FILLER || !range_holds(range, op->address))
			continue;
		count++;
		unreached += reading->survey.flow.points[i].state != POINT_KEPT;
	}
	return unreached > count / 16;
}

static bool survey_with_sources(struct reading *reading, struct address_range window)
{
	AUTO_ARRAY range_list ranges = { 0 };

	reading_deinit(reading);
	if (!far_jumps_list_sources(reading->image, reading->table->code, window, SOURCE_MARGIN,
				    &ranges))
		return false;
	array_for_each(range, &ranges)
		list_range(reading, *range);
	return survey_listing(reading);
}

/* Reads no more than the one function. Returns whether it could. */
static bool read_between_edges(struct reading *reading, uint64_t address)
{
	const struct address_range pending = rule_table_extent(reading->table, address, MAX_REACH);
	const struct address_range function = function_edges_find(reading->image, address, pending);

	if (function.end - function.start >= MAX_REACH)
		return false;
	list_range(reading, function);
	if (!reading->listing.ops.count)
		return false;
	if (function_edge_at(reading->image, function.start))
		reading->listing.ops.items[0].marks |= MARK_SET_APART;
	if (!survey_listing(reading))
		return false;

	const struct op *last = array_last(&reading->listing.ops);

	if (function.start != pending.start && reading->survey.flow.points[0].state != POINT_KEPT)
		return false;
	return (function.end == pending.end || last->kind == OP_FILLER || last->kind == OP_RETURN ||
		last->kind == OP_TRAP) &&
	       settle(reading, &function, 1);
}

static bool read_around(struct reading *reading, uint64_t address, bool may_search)
{
	struct address_range window = { 0 }, whole = { 0 };

	for (uint64_t reach = may_search ? MIN_SEARCHED_REACH : MIN_REACH;
	     !range_holds(whole, address); reach *= 4) {
		const struct address_range pending =
			rule_table_extent(reading->table, address, reach + 1);

		window = (struct address_range){ MAX(pending.start, address - MIN(address, reach)),
						 MIN(pending.end, address + reach) };
		reading_deinit(reading);
		list_range(reading, window);
		if (!survey_listing(reading))
			return false;
		whole = find_whole_functions(reading, window, pending);
		/* What the code itself proves still holds in a function that no window can hold. */
		if (reach >= MAX_REACH && !range_holds(whole, address))
			whole = window;
	}
	if (may_search && looks_cold(reading, whole) && !survey_with_sources(reading, window))
		return false;
	return settle(reading, &whole, 1);
}

static bool has_edges(struct rule_table *table, struct image *image)
{
	if (table->bare_size > MAX_QUICK_READ && !table->has_edges)
		table->has_edges = function_edges_are_clear(image, table->code);
	return table->has_edges;
}

bool bare_code_is_read_at_once(struct rule_table *table, struct image *image)
{
	return table->bare_size <= MAX_READ_AT_ONCE && !has_edges(table, image);
}

bool bare_code_read(struct rule_table *table, struct image *image,
		    const struct rule_advisor *advisor, uint64_t address)
{
	AUTO(reading_deinit) struct reading reading = { table, image, advisor };

	if (bare_code_is_read_at_once(table, image))
		return read_all(&reading);

	const bool by_edges = has_edges(table, image);

	reading.listing.is_partial = true;
	return (by_edges && read_between_edges(&reading, address)) ||
	       read_around(&reading, address,
			   !by_edges && table->code.end - table->code.start <= MAX_SEARCHED_SIZE);
}
