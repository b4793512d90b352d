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

struct rule_rows rule_rows_over(struct address_range code)
{
	struct rule_rows rows = { code, .rules = TABLE_OF(struct rule, saved_rbx) };

	intern(&rows, &(struct rule){ .kind = RULE_NONE });
	return rows;
}

void rule_rows_deinit(struct rule_rows *rows)
{
	array_deinit(&rows->rows);
	table_deinit(&rows->rules);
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

/* Most rows are in order already, so only those after the first that is not are sorted and merged
 * in. */
static void order_rows(struct rule_rows *rows)
{
	struct rule_row *items = rows->rows.items;
	size_t ordered = 1, count = rows->rows.count;

	while (ordered < count && items[ordered - 1].start <= items[ordered].start)
		ordered++;
	if (ordered >= count)
		return;

	size_t rest = count - ordered;
	AUTO_FREE struct rule_row *others = malloc(rest * sizeof(*others));

	if (!others) {
		rows->out_of_memory = true;
		return;
	}
	memcpy(others, items + ordered, rest * sizeof(*others));
	qsort(others, rest, sizeof(*others), compare_rows);
	while (rest)
		items[--count] = ordered && items[ordered - 1].start > others[rest - 1].start
					 ? items[--ordered]
					 : others[--rest];
}

void rule_rows_sort(struct rule_rows *rows)
{
	size_t kept = 0;

	order_rows(rows);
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

static void add_gap(struct rule_rows *rows, range_list *gaps, uint64_t start, uint64_t end)
{
	if (start < end && !array_push(gaps, (struct address_range){ start, end }))
		rows->out_of_memory = true;
}

void rule_rows_list_gaps(struct rule_rows *rows, const struct address_range *ranges, size_t count,
			 range_list *gaps)
{
	uint64_t covered = rows->code.start;
	size_t next = 0;

	rule_rows_sort(rows);
	for (size_t i = 0; i < count && ranges[i].end <= rows->code.end; i++) {
		covered = MAX(covered, ranges[i].start);
		for (; next < rows->rows.count; next++) {
			const struct rule_row *row = &rows->rows.items[next];

			if (rows->code.start + row->start >= ranges[i].end)
				break;
			add_gap(rows, gaps, covered, rows->code.start + row->start);
			covered = MAX(covered, rows->code.start + row->end);
		}
		add_gap(rows, gaps, covered, ranges[i].end);
		covered = MAX(covered, ranges[i].end);
	}
}
