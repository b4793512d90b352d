#include "unwind/rule_table.h"

#include <gelf.h>
#include <string.h>

#include "base/scope.h"
#include "unwind/cfi.h"
#include "unwind/x86/boilerplate.h"
#include "unwind/x86/instruction.h"
#include "unwind/x86/thrower.h"

#define MAX_CODE_SPAN (1U << 30)

struct builder {
	struct image *image;
	const struct rule_advisor *advisor;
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
	builder->advisor->mend_rows(builder->image, fde->range, &builder->rows, first_row);
	/* While rt_sigreturn runs, the pc is just past the trampoline. */
	if (fde->is_signal_frame &&
	    skip_padding(builder->image, fde->range.end, fde->range.end + 1) != fde->range.end)
		rule_rows_add(&builder->rows,
			      (struct address_range){ fde->range.end, fde->range.end + 1 },
			      &(struct rule){ .kind = RULE_SIGNAL });
}

/* Some linkers put constants in the executable segment too. Only its sections tell them apart. */
static bool list_instructions(const struct image *image, range_list *ranges)
{
	const struct address_range *segments;
	const size_t count = image_code_ranges(image, &segments);
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(image_elf(image), section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR) ||
		    !image_has_code_at(image, header.sh_addr) ||
		    !image_has_code_at(image, header.sh_addr + header.sh_size - 1))
			continue;
		if (!array_push(ranges, (struct address_range){ header.sh_addr,
								header.sh_addr + header.sh_size }))
			return false;
	}
	array_sort(ranges, range_compare_starts);
	for (size_t i = ranges->count ? count : 0; i < count; i++)
		if (!array_push(ranges, segments[i]))
			return false;
	return true;
}

/* Most gaps are the filler between two functions, which is quicker to see than to decode. */
static bool is_filler(struct image *image, struct address_range range)
{
	static const uint8_t filler[] = { 0x00, 0x0f, 0x1f, 0x2e, 0x40, 0x44,
					  0x66, 0x80, 0x84, 0x90, 0xcc };
	uint8_t bytes[64];

	if (range.end - range.start > sizeof(bytes))
		return false;

	const size_t size = image_read(image, range.start, bytes, range.end - range.start);

	for (size_t i = 0; i < size; i++)
		if (!memchr(filler, bytes[i], sizeof(filler)))
			return false;
	return true;
}

/* Gives the code that has no row yet its boilerplate, and leaves the rest pending. Returns its
 * size. */
static uint32_t fill_gaps(struct image *image, struct rule_rows *rows)
{
	AUTO_ARRAY range_list gaps = { 0 };
	AUTO_ARRAY range_list code = { 0 };
	uint32_t size = 0;
	size_t kept = 0;

	rows->out_of_memory |= !list_instructions(image, &code);
	rule_rows_list_gaps(rows, code.items, code.count, &gaps);
	array_for_each(gap, &gaps)
		if (!is_filler(image, *gap))
			gaps.items[kept++] = *gap;
	gaps.count = kept;
	boilerplate_add_rows(image, &gaps, rows);

	AUTO_ARRAY range_list bare = { 0 };

	rule_rows_list_gaps(rows, gaps.items, gaps.count, &bare);
	array_for_each(range, &bare) {
		rule_rows_add(rows, *range, &(struct rule){ .kind = RULE_PENDING });
		size += range->end - range->start;
	}
	return size;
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

bool rule_table_lay_out(struct rule_table *table, struct rule_rows *rows)
{
	const uint32_t first_row = granule_count(rows->code);

	rule_rows_sort(rows);
	if (rows->out_of_memory)
		return false;
	table->code = rows->code;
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
	struct builder builder = { image, advisor };
	struct rule_rows *rows = &builder.rows;

	*table = (struct rule_table){ .code = rule_table_span(image) };
	*rows = rule_rows_over(table->code);
	builder.has_contexts = image_find_function(image, "makecontext", NULL) == FUNCTION_PLAIN;

	table->advised = builder.advised = advisor->add_rows(image, rows);
	fde_visit_image(image, add_fde, &builder);
	table->bare_size = fill_gaps(image, rows);

	const bool is_built = rule_table_lay_out(table, rows);

	rule_rows_deinit(rows);
	return is_built;
}

void rule_table_deinit(struct rule_table *table)
{
	free(table->words);
	array_deinit(&table->amended);
	*table = (struct rule_table){ 0 };
}
