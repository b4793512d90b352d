#include "unwind/rule_rows.h"

#include <string.h>

static uint32_t intern(struct rule_rows *rows, const struct rule *rule)
{
	const void *entry = table_add(&rows->rules, rule, NULL);

	if (entry)
		return table_index(&rows->rules, entry);
	rows->out_of_memory = true;
	return 0;
}

void rule_rows_add(struct rule_rows *rows, struct address_range range, const struct rule *rule)
{
	if (range.start < rows->code.start || range.end > rows->code.end ||
	    range.start >= range.end)
		return;

	const struct rule_row row = { range.start - rows->code.start, range.end - rows->code.start,
				      intern(rows, rule) };

	if (!array_push(&rows->rows, row))
		rows->out_of_memory = true;
}

void rule_rows_add_flags(struct rule_rows *rows, size_t first, uint16_t flags)
{
	for (size_t i = first; i < rows->rows.count && !rows->out_of_memory; i++) {
		struct rule rule =
			*(const struct rule *)table_at(&rows->rules, rows->rows.items[i].rule);

		rule.flags |= flags;
		rows->rows.items[i].rule = intern(rows, &rule);
	}
}

void rule_rows_replace(struct rule_rows *rows, size_t first, struct address_range range,
		       const struct rule *rule)
{
	const uint64_t start = range.start - rows->code.start, end = range.end - rows->code.start;

	for (size_t i = first, count = rows->rows.count; i < count; i++) {
		const struct rule_row row = rows->rows.items[i];

		if (row.start >= end || row.end <= start)
			continue;
		rows->rows.items[i].end = MAX(row.start, start);
		if (row.end > end &&
		    !array_push(&rows->rows, (struct rule_row){ end, row.end, row.rule }))
			rows->out_of_memory = true;
	}
	rule_rows_add(rows, range, rule);
}

static int compare_rows(const void *a, const void *b)
{
	return COMPARE(((const struct rule_row *)a)->start, ((const struct rule_row *)b)->start);
}

void rule_rows_sort(struct rule_rows *rows)
{
	size_t kept = 0;

	array_sort(&rows->rows, compare_rows);
	array_for_each(next, &rows->rows) {
		struct rule_row row = *next;
		struct rule_row *last = kept ? &rows->rows.items[kept - 1] : NULL;

		if (last)
			row.start = MAX(row.start, last->end);
		if (row.start >= row.end)
			continue;
		if (last && last->end == row.start && last->rule == row.rule)
			last->end = row.end;
		else
			rows->rows.items[kept++] = row;
	}
	rows->rows.count = kept;
}
