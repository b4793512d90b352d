#include <inttypes.h>

#include "base/scope.h"
#include "base/text.h"
#include "output/branch_report.h"
#include "output/wording.h"

#define COLUMN_WIDTH 9
#define KIND_WIDTH 13
#define TARGETS_SHOWN 8

/* A column that has no value in any row is left out. */
struct page {
	FILE *stream;
	const struct branch_findings *findings;
	size_t limit;
	bool has_odds, has_predictions, has_cycles, has_kinds;
};

struct code_place code_place_of(const struct view *view, uint32_t location)
{
	const struct catalog *catalog = view->catalog;
	const struct naming *naming = catalog_naming(catalog, location);
	struct code_place place = {
		"[unknown]", catalog_module_name(catalog, catalog_library(catalog, location)), "",
		.address = catalog_location(catalog, location)->address
	};

	if (!naming)
		return place;

	const uint32_t depth = view->display.no_inline ? naming->line_count - 1 : 0;
	const struct source_line *line = &catalog->lines.items[naming->first_line + depth];
	const struct function *function = catalog_function(catalog, line->function);
	const bool is_full = view->display.full_names && function->full_name;

	place.name = catalog_string(catalog, is_full ? function->full_name : function->name);
	place.file = catalog_string(catalog, line->file);
	place.line = line->line;
	return place;
}

/* Writes "0x1234 name (file.c:12)", without what the place before it on the line has said. */
static void write_place(const struct page *page, uint32_t location, uint32_t before)
{
	const struct code_place place = code_place_of(page->findings->view, location);
	const struct code_place said = code_place_of(page->findings->view, before);
	const bool is_new_library = !before || strcmp(place.library, said.library) != 0;

	if (is_new_library) {
		text_write(page->stream, place.library, "");
		fputc(' ', page->stream);
	}
	fprintf(page->stream, "0x%" PRIx64, place.address);
	if (!text_starts_with(place.name, place.library) || !strstr(place.name, "+0x")) {
		fputc(' ', page->stream);
		text_write(page->stream, place.name, "");
	}
	if (*place.file) {
		fputs(" (", page->stream);
		text_write(page->stream, text_file_name(place.file), "");
		if (place.line)
			fprintf(page->stream, ":%u", place.line);
		fputc(')', page->stream);
	}
}

static void write_ends(const struct page *page, const struct branch_row *row, const char *link)
{
	fputs("  ", page->stream);
	write_place(page, row->from, 0);
	fputs(link, page->stream);
	write_place(page, row->to, row->from);
	fputc('\n', page->stream);
}

static void write_word(const struct page *page, bool is_shown, const char *word)
{
	if (is_shown)
		fprintf(page->stream, " %*s", COLUMN_WIDTH, word);
}

static void write_count(const struct page *page, uint64_t count)
{
	fprintf(page->stream, " %*" PRIu64, COLUMN_WIDTH, count);
}

static void write_percent(const struct page *page, bool is_shown, uint64_t part, uint64_t whole)
{
	if (is_shown && whole)
		fprintf(page->stream, " %*.1f%%", COLUMN_WIDTH - 1,
			100 * branch_ratio(part, whole));
	else
		write_word(page, is_shown, "-");
}

static void write_mean(const struct page *page, bool is_shown, uint64_t sum, uint64_t count)
{
	if (is_shown && count)
		fprintf(page->stream, " %*.1f", COLUMN_WIDTH, branch_ratio(sum, count));
	else
		write_word(page, is_shown, "-");
}

static void begin_table(const struct page *page, const char *title)
{
	fprintf(page->stream, "\n%s\n", title);
	write_word(page, true, "Count");
}

/* How many of `count` rows to show, in a table that gets one for every `divisor` branches. */
static size_t rows_for(const struct page *page, size_t count, size_t divisor)
{
	return page->limit ? MIN(count, howmany(page->limit, divisor)) : count;
}

static void write_rest(const struct page *page, size_t shown, size_t count)
{
	if (shown < count)
		fprintf(page->stream, "%*s... and %zu more\n", 2 * COLUMN_WIDTH + 4, "",
			count - shown);
}

static void write_branch(const struct page *page, const struct branch_row *row)
{
	const struct branch_site *site = branch_site_at(page->findings, row->from);

	write_count(page, row->sums.count);
	write_percent(page, true, row->sums.count, page->findings->total.count);
	write_percent(page, page->has_odds, site->taken,
		      branch_site_has_odds(site) ? site->reached : 0);
	write_percent(page, page->has_predictions, row->sums.mispredicted, row->sums.judged);
	write_mean(page, page->has_cycles, site->sums.cycles, site->sums.timed);
	if (page->has_kinds)
		fprintf(page->stream, "  %-*s", KIND_WIDTH,
			row->kind ? branch_kind_name(row->kind) : "-");
	write_ends(page, row, " -> ");
}

static void write_branches(const struct page *page, const char *title, const branch_rows *rows,
			   size_t divisor)
{
	const size_t shown = rows_for(page, rows->count, divisor);

	if (!shown)
		return;
	begin_table(page, title);
	write_word(page, true, "Share");
	write_word(page, page->has_odds, "Taken");
	write_word(page, page->has_predictions, "Mispred");
	write_word(page, page->has_cycles, "Cycles");
	if (page->has_kinds)
		fprintf(page->stream, "  %-*s", KIND_WIDTH, "Kind");
	fputs("  From -> to\n", page->stream);
	for (size_t i = 0; i < shown; i++)
		write_branch(page, &rows->items[i]);
	write_rest(page, shown, rows->count);
}

static void write_blocks(const struct page *page)
{
	const branch_rows *rows = &page->findings->runs;
	const size_t shown = rows_for(page, rows->count, 2);

	if (!shown)
		return;
	begin_table(page, "Hottest blocks");
	write_word(page, true, "Share");
	write_word(page, page->has_cycles, "Cycles");
	fputs("  First .. last instruction\n", page->stream);
	for (size_t i = 0; i < shown; i++) {
		const struct branch_row *row = &rows->items[i];

		write_count(page, row->sums.count);
		write_percent(page, true, row->sums.count, page->findings->run_total);
		write_mean(page, page->has_cycles, row->sums.cycles, row->sums.timed);
		write_ends(page, row, " .. ");
	}
	write_rest(page, shown, rows->count);
}

/* Writes the rows from `first` on that share its source, and returns the index after them. */
static size_t write_targets(const struct page *page, const branch_rows *rows, size_t first)
{
	const struct branch_site *site = branch_site_at(page->findings, rows->items[first].from);
	size_t end = first;

	write_count(page, site->sums.count);
	fprintf(page->stream, " %*s  ", COLUMN_WIDTH, "");
	write_place(page, site->location, 0);
	fprintf(page->stream, "  %s\n", branch_kind_name(site->kind));
	for (; end < rows->count && rows->items[end].from == site->location; end++) {
		if (page->limit && end - first >= TARGETS_SHOWN)
			continue;
		write_count(page, rows->items[end].sums.count);
		write_percent(page, true, rows->items[end].sums.count, site->sums.count);
		fputs("    -> ", page->stream);
		write_place(page, rows->items[end].to, site->location);
		fputc('\n', page->stream);
	}
	write_rest(page, page->limit ? TARGETS_SHOWN : end - first, end - first);
	return end;
}

static void write_indirect(const struct page *page, const branch_rows *rows)
{
	const size_t most = rows_for(page, rows->count, 3);
	size_t next = 0;

	if (!most)
		return;
	begin_table(page, "Indirect calls and jumps");
	write_word(page, true, "Share");
	fputs("  Source, and its targets\n", page->stream);
	for (size_t shown = 0; shown < most && next < rows->count; shown++)
		next = write_targets(page, rows, next);
	write_rest(page, next, rows->count);
}

static void write_loops(const struct page *page)
{
	const loop_list *loops = &page->findings->loops;
	const size_t shown = rows_for(page, loops->count, 3);

	if (!shown)
		return;
	begin_table(page, "Loops");
	write_word(page, true, "Entries");
	write_word(page, true, "Trips");
	fputs("  Header\n", page->stream);
	for (size_t i = 0; i < shown; i++) {
		const struct loop *loop = &loops->items[i];

		write_count(page, loop->passes);
		write_count(page, loop->entries);
		write_mean(page, true, loop->passes, loop_trips(loop) > 0 ? loop->entries : 0);
		fputs("  ", page->stream);
		write_place(page, loop->header, 0);
		fputc('\n', page->stream);
	}
	write_rest(page, shown, loops->count);
}

static void write_totals(const struct page *page)
{
	const struct branch_sums *total = &page->findings->total;

	fprintf(page->stream, "%" PRIu64 " taken branches seen, %zu of them different",
		total->count, page->findings->branches.count);
	if (total->judged)
		fprintf(page->stream, ", %" PRIu64 " mispredicted (%.1f%%)", total->mispredicted,
			100 * branch_ratio(total->mispredicted, total->judged));
	fputc('\n', page->stream);
}

static int compare_mispredictions(const void *left, const void *right)
{
	const struct branch_row *a = left, *b = right;

	return COMPARE(b->sums.mispredicted, a->sums.mispredicted) ?: COMPARE(a->from, b->from);
}

/* The hottest source first, and under each its hottest target. */
static int compare_sources(const void *left, const void *right, void *findings)
{
	const struct branch_row *a = left, *b = right;

	if (a->from == b->from)
		return COMPARE(b->sums.count, a->sums.count) ?: COMPARE(a->to, b->to);
	return COMPARE(branch_site_at(findings, b->from)->sums.count,
		       branch_site_at(findings, a->from)->sums.count)
		       ?: COMPARE(a->from, b->from);
}

int branch_text_write(FILE *stream, const struct branch_findings *findings, size_t limit,
		      struct error *err)
{
	struct page page = { stream, findings, limit, .has_predictions = findings->total.judged,
			     .has_cycles = findings->total.timed };
	AUTO_ARRAY branch_rows mispredicted = { 0 };
	AUTO_ARRAY branch_rows indirect = { 0 };

	array_for_each(row, &findings->branches) {
		const bool is_indirect =
			row->kind == BRANCH_INDIRECT_CALL || row->kind == BRANCH_INDIRECT_JUMP;

		page.has_odds |= branch_site_has_odds(branch_site_at(findings, row->from));
		page.has_kinds |= row->kind != BRANCH_UNKNOWN;
		if ((row->sums.mispredicted && !array_push(&mispredicted, *row)) ||
		    (is_indirect && !array_push(&indirect, *row)))
			return error_no_memory(err);
	}
	array_sort(&mispredicted, compare_mispredictions);
	if (indirect.count)
		qsort_r(indirect.items, indirect.count, sizeof(*indirect.items), compare_sources,
			(void *)findings);
	write_preamble(stream, findings->view);
	write_totals(&page);
	write_branches(&page, "Hottest branches", &findings->branches, 1);
	write_branches(&page, "Most mispredicted", &mispredicted, 3);
	write_blocks(&page);
	write_indirect(&page, &indirect);
	write_loops(&page);
	return 0;
}
