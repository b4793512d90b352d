#include <math.h>

#include "base/text.h"
#include "output/compare_report.h"
#include "output/wording.h"

#define NAME_WIDTH 24
#define COLUMN_WIDTH (NAME_WIDTH + 3)
#define MAX_EXHIBIT_ROWS 40

static const char *const method_titles[METHOD_COUNT] = {
	[LONE_LBR] = "LBR alone",     [LONE_FP] = "Frame pointers alone", [LONE_CFI] = "CFI alone",
	[LONE_CODE] = "CFI and code", [METHOD_MERGED] = "Merged",
};

/* Rounded down, so that 100% means all. */
static void write_share(FILE *stream, int width, uint64_t part, uint64_t whole)
{
	if (whole)
		fprintf(stream, "%*.1f%%", width - 1,
			floor(1000.0 * (double)part / (double)whole) / 10);
	else
		fprintf(stream, "%*s", width, "-");
}

static void write_scores(FILE *stream, const struct comparison *comparison)
{
	static const enum verdict order[] = { VERDICT_AGREES, VERDICT_STOPS_SHORT,
					      VERDICT_SKIPS_CALLER, VERDICT_FALSE_FRAME,
					      VERDICT_UNCONFIRMED };

	fprintf(stream, "\n%-20s%10s%9s%7s%10s%10s%10s%10s%10s\n", "", "", "Reaches", "Mean", "",
		"Stops", "Skips a", "False", "Cannot");
	fprintf(stream, "%-20s%10s%9s%7s%10s%10s%10s%10s%10s\n", "", "Complete", "main", "depth",
		"Agrees", "short", "caller", "frame", "be told");
	for (int method = 0; method < METHOD_COUNT; method++) {
		const struct method_score *score = &comparison->scores[method];

		fprintf(stream, "%-20s", method_titles[method]);
		if (!score->is_available) {
			fputs(method == LONE_LBR ? "  not compared: this run had no LBR\n"
						 : "  not compared: this run did not use it\n",
			      stream);
			continue;
		}
		write_share(stream, 10, score->complete, comparison->weight);
		write_share(stream, 9, score->reaches_main,
			    comparison->with_main ? comparison->weight : 0);
		fprintf(stream, "%7.1f", score->depth / (double)comparison->weight);
		for (size_t i = 0; i < COUNT_OF(order) && method != METHOD_MERGED; i++)
			write_share(stream, 10, score->verdicts[order[i]], comparison->weight);
		fputc('\n', stream);
	}
}

static void write_referee(FILE *stream, const struct comparison *comparison)
{
	const uint64_t judged = comparison->code_agrees + comparison->code_contradicts;

	if (!judged)
		return;
	fputs("\nThe LBR agrees with ", stream);
	write_share(stream, 1, comparison->code_agrees, judged);
	fputs(" of the steps by code analysis that lie within its reach.\n", stream);
}

static void write_function(FILE *stream, const struct comparison *comparison,
			   const struct rank *rank, const char *remark)
{
	const struct catalog *catalog = comparison->view->catalog;
	const struct function *function = catalog_function(catalog, rank->id);

	fprintf(stream, "%7.2f%%  %s", 100.0 * (double)rank->total / (double)comparison->weight,
		remark);
	write_label(stream, &(struct label){ catalog_string(catalog, function->name),
					     catalog_module_name(catalog, function->module) });
	fputc('\n', stream);
}

static void write_rest(FILE *stream, size_t count, size_t limit)
{
	if (limit < count)
		fprintf(stream, "%10s... and %zu more (--limit 0 lists all)\n", "", count - limit);
}

static void write_flaws(FILE *stream, const struct comparison *comparison, size_t limit)
{
	static const char *const remarks[] = { [FLAW_MISSING] = "missing  ",
					       [FLAW_FALSE] = "false    ",
					       [FLAW_UNKNOWN] = "either   " };
	const size_t count = comparison->flawed.ranks.count;

	if (count)
		fputs("\nFunctions whose unwind data is missing or false (add or mend their .cfi directives)\n",
		      stream);
	for (size_t i = 0; i < MIN(count, limit); i++) {
		const struct rank *rank = &comparison->flawed.ranks.items[i];

		write_function(stream, comparison, rank,
			       remarks[comparison->flaws.items[rank->id]]);
	}
	write_rest(stream, count, limit);
}

static void write_breakers(FILE *stream, const struct comparison *comparison, size_t limit)
{
	const struct catalog *catalog = comparison->view->catalog;
	const size_t modules = comparison->breaker_modules.ranks.count,
		     functions = comparison->breakers.ranks.count;

	if (!functions) {
		if (comparison->scores[LONE_FP].is_available)
			fputs("\nNo function breaks frame-pointer walks, start-up code aside.\n",
			      stream);
		return;
	}
	fputs("\nLibraries that break frame-pointer walks (rebuild with -fno-omit-frame-pointer)\n",
	      stream);
	for (size_t i = 0; i < MIN(modules, limit); i++) {
		const struct rank *rank = &comparison->breaker_modules.ranks.items[i];

		fprintf(stream, "%7.2f%%  ",
			100.0 * (double)rank->total / (double)comparison->weight);
		text_write(stream, catalog_string(catalog, catalog_module(catalog, rank->id)->path),
			   "");
		fputc('\n', stream);
	}
	fputs("\nFunctions that break them\n", stream);
	for (size_t i = 0; i < MIN(functions, limit); i++)
		write_function(stream, comparison, &comparison->breakers.ranks.items[i], "");
	write_rest(stream, functions, limit);
}

/* Names that share a prefix, such as a library's unnamed functions, differ at their ends. */
static void shorten(char text[NAME_WIDTH + 1], const char *name)
{
	char whole[512];

	text_escape(whole, sizeof(whole), name, "");

	const size_t length = strlen(whole);

	if (length <= NAME_WIDTH) {
		memcpy(text, whole, length + 1);
		return;
	}

	const char *tail = whole + length - NAME_WIDTH / 2;

	while ((*tail & 0xc0) == 0x80)
		tail++;
	text_escape(text, NAME_WIDTH / 2 - 1, whole, "");
	snprintf(text + strlen(text), NAME_WIDTH / 2 + 3, "..%.*s", NAME_WIDTH / 2, tail);
}

/* Returns the columns that it took. */
static size_t write_cell(FILE *stream, const struct catalog *catalog, const struct cell *cell)
{
	static const char *const prefixes[] = { [CELL_FALSE] = "! ", [CELL_UNCONFIRMED] = "? " };
	char text[NAME_WIDTH + 1];

	shorten(text, cell->frame ? frame_name(catalog, cell->frame) : "(skipped)");
	fprintf(stream, "%s%s", prefixes[cell->kind] ? prefixes[cell->kind] : "  ", text);
	return 2 + printed_width(text);
}

/* The merged stack comes first. */
static int method_at(int position)
{
	return (position + METHOD_MERGED) % METHOD_COUNT;
}

/* That of analysis would only repeat the merged stack. */
static bool has_column(const struct comparison *comparison, int method)
{
	return comparison->scores[method].is_available && method != LONE_CODE;
}

static void write_row(FILE *stream, const struct comparison *comparison,
		      const struct exhibit *exhibit, size_t row)
{
	int padding = 0;

	for (int position = 0; position < METHOD_COUNT; position++) {
		const struct column *column = &exhibit->columns[method_at(position)];

		if (!has_column(comparison, method_at(position)))
			continue;
		if (row < column->cells.count && column->cells.items[row].kind != CELL_ABSENT) {
			fprintf(stream, "%*s", padding, "");
			padding = -(int)write_cell(stream, comparison->view->catalog,
						   &column->cells.items[row]);
		}
		padding += COLUMN_WIDTH;
	}
	fputc('\n', stream);
}

static void write_exhibit(FILE *stream, const struct comparison *comparison,
			  const struct exhibit *exhibit, size_t max_rows)
{
	const struct view *view = comparison->view;
	const struct profile_entry *entry = profile_entry(view->profile, exhibit->contrast->entry);
	size_t rows = 0;
	int padding = 0;

	fprintf(stream, "\n%.2f%% in ",
		100.0 * (double)exhibit->contrast->weight / (double)comparison->weight);
	text_write(
		stream,
		catalog_string(view->catalog, catalog_thread(view->catalog, entry->thread)->comm),
		"");
	fputc('\n', stream);
	for (int position = 0; position < METHOD_COUNT; position++) {
		const int method = method_at(position);

		if (!has_column(comparison, method))
			continue;
		fprintf(stream, "%*s  %s", padding, "", method_titles[method]);
		padding = COLUMN_WIDTH - 2 - (int)strlen(method_titles[method]);
		rows = MAX(rows, exhibit->columns[method].cells.count);
	}
	fputc('\n', stream);
	for (size_t row = 0; row < MIN(rows, max_rows); row++)
		write_row(stream, comparison, exhibit, row);
	if (rows > max_rows)
		fprintf(stream, "  ... %zu more\n", rows - max_rows);
}

void comparison_write_text(FILE *stream, const struct comparison *comparison, size_t limit)
{
	write_preamble(stream, comparison->view);
	if (!comparison->weight) {
		fputs("\nNo sample has a user stack, so there is nothing to compare.\n", stream);
		return;
	}
	write_scores(stream, comparison);
	write_referee(stream, comparison);
	write_breakers(stream, comparison, limit ? limit : SIZE_MAX);
	write_flaws(stream, comparison, limit ? limit : SIZE_MAX);
	if (comparison->exhibits.count)
		fputs("\nHeaviest disagreements, leaf first (! is a false frame, and ? cannot be told)\n",
		      stream);
	array_for_each(exhibit, &comparison->exhibits)
		write_exhibit(stream, comparison, exhibit, limit ? MAX_EXHIBIT_ROWS : SIZE_MAX);
}
