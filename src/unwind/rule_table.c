#include "unwind/rule_table.h"

#include <string.h>

#include "base/scope.h"
#include "unwind/cfi.h"
#include "unwind/x86/bare_code.h"
#include "unwind/x86/function_flow.h"
#include "unwind/x86/thrower.h"

#define MAX_CODE_SPAN (1U << 30)
#define RULE_WORDS (sizeof(struct rule) / sizeof(uint64_t))

struct builder {
	struct image *image;
	struct rule_rows rows;
	struct address_range advised;
	bool has_contexts;
};

/* makecontext makes a coroutine return to `mov %rbx, %rsp`, which no call precedes. */
static bool starts_context(const struct builder *builder, uint64_t address)
{
	uint8_t bytes[3];

	return builder->has_contexts &&
	       image_read(builder->image, address, bytes, sizeof(bytes)) == sizeof(bytes) &&
	       memcmp(bytes, "\x48\x89\xdc", sizeof(bytes)) == 0;
}

static void add_fde(void *context, const struct fde *fde)
{
	struct builder *builder = context;
	const size_t first_row = builder->rows.rows.count;

	if (fde->range.start >= builder->advised.start && fde->range.start < builder->advised.end)
		return;
	if (starts_context(builder, fde->range.start))
		rule_rows_add(&builder->rows,
			      (struct address_range){ fde->range.start - 1, fde->range.end },
			      &(struct rule){ .kind = RULE_ROOT, .flags = RULE_NOT_CALLED });
	else if (cfi_add_rows(fde, &builder->rows))
		thrower_mend_rows(builder->image, fde->range, &builder->rows, first_row);
	/* While rt_sigreturn runs, the pc is just past the trampoline. */
	if (fde->is_signal_frame &&
	    skip_padding(builder->image, fde->range.end, fde->range.end + 1) != fde->range.end)
		rule_rows_add(&builder->rows,
			      (struct address_range){ fde->range.end, fde->range.end + 1 },
			      &(struct rule){ .kind = RULE_SIGNAL });
}

struct address_range rule_table_span(const struct image *image)
{
	const struct address_range *ranges;
	size_t count = image_is_x86_64(image) ? image_code_ranges(image, &ranges) : 0;

	while (count && (ranges[count - 1].end < ranges[0].start ||
			 ranges[count - 1].end - ranges[0].start > MAX_CODE_SPAN))
		count--;
	return count ? (struct address_range){ ranges[0].start, ranges[count - 1].end }
		     : (struct address_range){ 0 };
}

static uint32_t granule_count(struct address_range code)
{
	return ((code.end - code.start) >> RULE_GRANULE_SHIFT) + 1;
}

/* Writes the rows, with rule 0 in the holes between them. With no `out`, only counts them. */
static uint32_t write_rows(const struct rule_rows *rows, uint64_t *out, uint32_t first_rule)
{
	uint32_t count = 0, covered = 0;

	array_for_each(row, &rows->rows) {
		if (row->start > covered && out)
			out[count] = join_halves(covered, first_rule);
		count += row->start > covered;
		if (out)
			out[count] = join_halves(row->start, first_rule + RULE_WORDS * row->rule);
		count++;
		covered = row->end;
	}
	if (out)
		out[count] = join_halves(covered, first_rule);
	return count + 1;
}

static void write_directory(uint64_t *words, uint32_t first_row, uint32_t row_end)
{
	uint32_t row = first_row;

	for (uint32_t granule = 0; granule < first_row; granule++) {
		const uint32_t start = granule << RULE_GRANULE_SHIFT;

		while (row + 1 < row_end && low_half(words[row + 1]) <= start)
			row++;

		const uint32_t first = row;

		while (row + 1 < row_end &&
		       low_half(words[row + 1]) >> RULE_GRANULE_SHIFT == granule)
			row++;
		words[granule] = join_halves(first, row);
	}
}

static bool lay_out(struct rule_table *table, const struct rule_rows *rows)
{
	const uint32_t first_row = granule_count(rows->code);

	table->row_count = write_rows(rows, NULL, 0);
	table->rule_count = rows->rules.count;

	const uint32_t first_rule = first_row + table->row_count;

	table->word_count = first_rule + RULE_WORDS * table->rule_count;
	table->words = calloc(table->word_count, sizeof(uint64_t));
	if (!table->words)
		return false;
	write_rows(rows, table->words + first_row, first_rule);
	write_directory(table->words, first_row, first_rule);
	memcpy(table->words + first_rule, rows->rules.entries,
	       table->rule_count * sizeof(struct rule));
	return true;
}

bool rule_table_build(struct rule_table *table, struct image *image,
		      const struct rule_advisor *advisor)
{
	struct builder builder = { image };
	struct rule_rows *rows = &builder.rows;

	*table = (struct rule_table){ .code = rule_table_span(image) };
	rows->code = table->code;
	rows->advisor = advisor;
	rows->rules = TABLE_OF(struct rule, saved_rbx);
	rows->out_of_memory = !table_add(&rows->rules, &(struct rule){ .kind = RULE_NONE }, NULL);
	builder.has_contexts = image_find_function(image, "makecontext", NULL) == FUNCTION_PLAIN;

	builder.advised = advisor->add_rows(image, rows);
	fde_visit_image(image, add_fde, &builder);
	rule_rows_sort(rows);
	bare_code_add_rows(image, rows);
	rule_rows_sort(rows);

	const bool is_built = !rows->out_of_memory && lay_out(table, rows);

	array_deinit(&rows->rows);
	table_deinit(&rows->rules);
	return is_built;
}

void rule_table_deinit(struct rule_table *table)
{
	free(table->words);
	*table = (struct rule_table){ 0 };
}

struct rule rule_table_find(const struct rule_table *table, uint64_t address)
{
	struct rule rule = { .kind = RULE_UNMAPPED };

	if (address < table->code.start || address >= table->code.end)
		return rule;

	const uint32_t offset = address - table->code.start;
	const uint64_t bounds = table->words[offset >> RULE_GRANULE_SHIFT];
	uint32_t first = low_half(bounds), last = high_half(bounds);

	while (first < last) {
		const uint32_t middle = last - (last - first) / 2;

		if (low_half(table->words[middle]) <= offset)
			first = middle;
		else
			last = middle - 1;
	}
	memcpy(&rule, &table->words[high_half(table->words[first])], sizeof(rule));
	return rule;
}
