/* Reads and amends a rule table once it has been laid out. */
#include <string.h>

#include "unwind/rule_rows.h"

#define GRANULE_SIZE (1U << RULE_GRANULE_SHIFT)

/* A row, cut to the granule that it was found in. */
struct span {
	uint32_t start, end; /* from the start of the code */
	uint32_t rule;	     /* the index of its first word */
};

static struct span find_span(const struct rule_table *table, uint32_t offset)
{
	const uint64_t bounds = table->words[offset >> RULE_GRANULE_SHIFT];
	const uint32_t granule = offset & -GRANULE_SIZE;
	uint32_t first = low_half(bounds), last = high_half(bounds);

	while (first < last) {
		const uint32_t middle = last - (last - first) / 2;

		if (low_half(table->words[middle]) <= offset)
			first = middle;
		else
			last = middle - 1;
	}
	return (struct span){ MAX(low_half(table->words[first]), granule),
			      first < high_half(bounds) ? low_half(table->words[first + 1])
							: granule + GRANULE_SIZE,
			      high_half(table->words[first]) };
}

static struct rule rule_of(const struct rule_table *table, struct span span)
{
	struct rule rule;

	memcpy(&rule, &table->words[span.rule], sizeof(rule));
	return rule;
}

struct rule rule_table_find(const struct rule_table *table, uint64_t address)
{
	if (!range_holds(table->code, address))
		return (struct rule){ .kind = RULE_UNMAPPED };
	return rule_of(table, find_span(table, address - table->code.start));
}

struct address_range rule_table_extent(const struct rule_table *table, uint64_t address,
				       uint64_t reach)
{
	const uint32_t offset = address - table->code.start,
		       size = table->code.end - table->code.start;
	struct span span = find_span(table, offset), other;

	while (span.start && offset - span.start < reach &&
	       (other = find_span(table, span.start - 1)).rule == span.rule)
		span.start = other.start;
	while (span.end < size && span.end - offset < reach &&
	       (other = find_span(table, span.end)).rule == span.rule)
		span.end = other.end;
	return (struct address_range){ table->code.start + span.start,
				       table->code.start + MIN(span.end, size) };
}

bool rule_table_list_pending(const struct rule_table *table, range_list *ranges)
{
	const uint32_t granule_count = howmany(table->code.end - table->code.start, GRANULE_SIZE);

	for (uint32_t granule = 0; granule < granule_count; granule++) {
		const uint64_t bounds = table->words[granule];

		for (uint32_t row = low_half(bounds); row <= high_half(bounds); row++) {
			const struct span span = { MAX(low_half(table->words[row]),
						       granule * GRANULE_SIZE),
						   .rule = high_half(table->words[row]) };
			const uint64_t address = table->code.start + span.start;

			if (rule_of(table, span).kind == RULE_PENDING &&
			    (!ranges->count || address >= array_last(ranges)->end) &&
			    !array_push(ranges, rule_table_extent(table, address, UINT64_MAX)))
				return false;
		}
	}
	return true;
}

static bool reserve_words(struct rule_table *table, size_t count)
{
	const size_t needed = table->word_count + count;

	return needed <= table->word_capacity ||
	       (needed < UINT32_MAX &&
		array_grow(&table->words, &table->word_capacity, needed, sizeof(uint64_t)));
}

/* `row` is the first that ends after the granule's start, and `end` is past the last of all. */
static bool amend_granule(struct rule_table *table, uint32_t granule, const struct rule_row *row,
			  const struct rule_row *end, uint32_t first_rule)
{
	const uint32_t first = table->word_count, limit = (granule + 1) * GRANULE_SIZE;

	if (!reserve_words(table, GRANULE_SIZE) || !array_push(&table->amended, granule))
		return false;
	for (uint32_t offset = granule * GRANULE_SIZE; offset < limit;) {
		struct span span;

		if (row < end && row->start <= offset) {
			span = (struct span){ offset, row->end,
					      first_rule + RULE_WORDS * row->rule };
			row++;
		} else {
			span = find_span(table, offset);
			span.end = row < end ? MIN(span.end, row->start) : span.end;
		}
		table->words[table->word_count++] = join_halves(offset, span.rule);
		offset = span.end;
	}
	table->words[granule] = join_halves(first, table->word_count - 1);
	return true;
}

bool rule_table_amend(struct rule_table *table, struct rule_rows *rows)
{
	const uint32_t first_rule = table->word_count;
	uint32_t granule = 0;

	rule_rows_sort(rows);
	if (rows->out_of_memory || !reserve_words(table, RULE_WORDS * rows->rules.count))
		return false;
	memcpy(table->words + first_rule, rows->rules.entries,
	       rows->rules.count * sizeof(struct rule));
	table->word_count += RULE_WORDS * rows->rules.count;
	array_for_each(row, &rows->rows)
		for (granule = MAX(granule, row->start / GRANULE_SIZE);
		     granule * GRANULE_SIZE < row->end; granule++)
			if (!amend_granule(table, granule, row, rows->rows.items + rows->rows.count,
					   first_rule))
				return false;
	return true;
}
