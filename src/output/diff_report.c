#include "output/diff_report.h"

#include <math.h>

#include "base/text.h"
#include "output/json_stream.h"
#include "output/wording.h"

#define FORMAT_VERSION 1
#define SMALLEST_SHOWN_POINTS 0.005
#define GROWTH_WORTH_A_HINT 0.1
#define NAME_COLUMN 90

static const char *format_amount(const struct diff *diff, enum side side, uint64_t weight,
				 char text[WEIGHT_TEXT_SIZE])
{
	const double amount = diff_amount(diff, side, weight);

	return weight ? weight_format(diff->scales[side].unit, (uint64_t)(amount + 0.5), text)
		      : "-";
}

/* As a fraction of the amount before. Not a number if that cannot be told. */
static double growth_of(const struct diff *diff, const uint64_t weights[SIDE_COUNT])
{
	if (!weights[BEFORE] || !diff_has_one_unit(diff))
		return NAN;
	return diff_amount(diff, AFTER, weights[AFTER]) /
		       diff_amount(diff, BEFORE, weights[BEFORE]) -
	       1;
}

static void write_amounts(FILE *stream, const struct diff *diff, const uint64_t weights[SIDE_COUNT])
{
	const double growth = growth_of(diff, weights);
	char text[WEIGHT_TEXT_SIZE];

	for (int side = 0; side < SIDE_COUNT; side++)
		fprintf(stream, "%9s ", format_amount(diff, side, weights[side], text));
	if (isnan(growth))
		fprintf(stream, "%9s   ", "");
	else if (growth < 9)
		fprintf(stream, "%+8.1f%%   ", 100 * growth);
	else
		fprintf(stream, "%8.4gx   ", growth + 1);
}

static void write_shares(FILE *stream, const struct diff *diff, const uint64_t weights[SIDE_COUNT])
{
	const double before = view_percent(diff->sides[BEFORE], weights[BEFORE]);
	const double after = view_percent(diff->sides[AFTER], weights[AFTER]);

	for (int side = 0; side < SIDE_COUNT; side++) {
		if (weights[side])
			fprintf(stream, "%7.2f%% ", side == BEFORE ? before : after);
		else
			fprintf(stream, "%8s ", "-");
	}
	if (fabs(after - before) < SMALLEST_SHOWN_POINTS)
		fprintf(stream, "%8s   ", "");
	else
		fprintf(stream, "%+8.2f   ", after - before);
}

/* Self and total in the terms that are compared, then the one that is ranked in the other terms. */
static void write_row(FILE *stream, const struct diff *diff, const struct change *change)
{
	for (int kind = 0; kind < MEASURE_COUNT; kind++)
		(diff->is_absolute ? write_amounts : write_shares)(stream, diff,
								   change->measures[kind].weights);
	(diff->is_absolute ? write_shares : write_amounts)(
		stream, diff, change->measures[diff->ranked_by].weights);
	write_label(stream, view_label(&diff->shape, change->label));
	fputs(change->is_unmatched ? "  (the builds differ)\n" : "\n", stream);
}

static void write_headings(FILE *stream, const struct diff *diff)
{
	const char *const amounts = weight_heading(diff->scales[AFTER].unit);
	const bool are_amounts[] = { diff->is_absolute, diff->is_absolute, !diff->is_absolute };
	const bool are_totals[] = { false, true, diff->ranked_by == TOTAL };

	for (size_t i = 0; i < COUNT_OF(are_amounts); i++) {
		char title[32];

		snprintf(title, sizeof(title), "%s: %s", are_totals[i] ? "Total" : "Self",
			 are_amounts[i] ? amounts : "Share");
		fprintf(stream, "%*s%*s", i ? 3 : 0, "", are_amounts[i] ? 29 : 26, title);
	}
	fputc('\n', stream);
	for (size_t i = 0; i < COUNT_OF(are_amounts); i++) {
		const int width = are_amounts[i] ? 9 : 8;

		fprintf(stream, "%*s %*s %*s   ", width, "Before", width, "After", width, "Change");
	}
	fputs("Function\n", stream);
}

static void write_wholes(FILE *stream, const struct diff *diff)
{
	const uint64_t wholes[] = { diff->sides[BEFORE]->total, diff->sides[AFTER]->total };
	const bool has_runs = diff->run_counts[BEFORE] + diff->run_counts[AFTER] > SIDE_COUNT;
	const double growth = growth_of(diff, wholes);
	char before[WEIGHT_TEXT_SIZE], after[WEIGHT_TEXT_SIZE];

	if (!isnan(growth))
		fprintf(stream, "%s: %s before and %s after (%+.1f%%).%s\n",
			has_runs ? "A mean run" : "In all",
			format_amount(diff, BEFORE, wholes[BEFORE], before),
			format_amount(diff, AFTER, wholes[AFTER], after), 100 * growth,
			!diff->is_absolute && fabs(growth) >= GROWTH_WORTH_A_HINT
				? " If both did the same work, add --absolute."
				: "");
	if (!diff->is_absolute)
		fputs("Each is scaled to 100%, and changes are in percentage points.\n", stream);
	if (has_runs)
		fprintf(stream, "Noise is that of sampling, and the spread among %u and %u runs.\n",
			diff->run_counts[BEFORE], diff->run_counts[AFTER]);
	else
		fputs("Noise is that of sampling alone; several files a side add the spread between runs.\n",
		      stream);
}

static void write_rows(FILE *stream, const struct diff *diff, size_t count)
{
	bool was_significant = false;

	for (size_t i = 0; i < count; i++) {
		const struct change *change = &diff->changes.items[diff->ranked.items[i]];
		const bool is_significant = change_is_significant(change);

		if (!i)
			fputs(is_significant ? "Significant:\n" : "No change is beyond noise:\n",
			      stream);
		else if (was_significant && !is_significant)
			fputs("Within noise:\n", stream);
		was_significant = is_significant;
		write_row(stream, diff, change);
	}
}

void diff_write_text(FILE *stream, const struct diff *diff, size_t limit)
{
	const size_t count = diff->ranked.count, rows = limit ? MIN(limit, count) : count;

	for (int side = 0; side < SIDE_COUNT; side++) {
		char line[HEADLINE_SIZE];

		diff_describe_side(diff, side, line);
		text_write(stream, line, "");
		fputc('\n', stream);
	}
	if (diff_has_empty_side(diff)) {
		fputs("\nA side has no samples, so there is nothing to compare.\n", stream);
		return;
	}
	write_wholes(stream, diff);
	fputc('\n', stream);
	write_headings(stream, diff);
	write_rows(stream, diff, rows);
	if (rows < count)
		fprintf(stream, "%*s... and %zu more (--limit 0 lists all)\n", NAME_COLUMN, "",
			count - rows);
}

static json_t *describe_side(const struct diff *diff, enum side side)
{
	const struct view *view = diff->sides[side];

	return json_pack("{so so so so ss so so ss}", "command",
			 json_text(view->profile->run->command), "samples",
			 json_count(view->tally.samples), "complete",
			 json_count(view->tally.complete), "lost",
			 json_count(run_lost_samples(view->profile->run)), "unit",
			 weight_unit_name(view->unit), "weight", json_weight(view, view->total),
			 "runs", json_count(diff->run_counts[side]), "absolute_unit",
			 weight_unit_name(diff->scales[side].unit));
}

static json_t *describe_measure(const struct diff *diff, const struct measure *measure)
{
	const struct view *before = diff->sides[BEFORE], *after = diff->sides[AFTER];
	const uint64_t *weights = measure->weights;
	const double amounts[] = { diff_amount(diff, BEFORE, weights[BEFORE]),
				   diff_amount(diff, AFTER, weights[AFTER]) };

	return json_pack(
		"{so so sf sf sf sf sf sb}", "before", json_weight(before, weights[BEFORE]),
		"after", json_weight(after, weights[AFTER]), "before_percent",
		view_percent(before, weights[BEFORE]), "after_percent",
		view_percent(after, weights[AFTER]), "before_absolute", amounts[BEFORE],
		"after_absolute", amounts[AFTER], "change",
		diff->is_absolute ? amounts[AFTER] - amounts[BEFORE] : diff_points(diff, weights),
		"significant", measure->is_significant);
}

int diff_write_json(FILE *file, const struct diff *diff, struct error *err)
{
	struct json_stream stream = { file };

	json_stream_open(&stream,
			 json_pack("{si sb so so}", "version", FORMAT_VERSION, "absolute",
				   diff->is_absolute, "before", describe_side(diff, BEFORE),
				   "after", describe_side(diff, AFTER)));
	fputs(",\n\"functions\": [", file);
	for (size_t i = 0; i < diff->ranked.count; i++) {
		const struct change *change = &diff->changes.items[diff->ranked.items[i]];
		const struct label *label = view_label(&diff->shape, change->label);

		json_stream_item(&stream, i);
		json_stream_value(
			&stream, json_pack("{so so so so}", "name", json_text(label->name),
					   "library", json_text(label->library), "self",
					   describe_measure(diff, &change->measures[SELF]), "total",
					   describe_measure(diff, &change->measures[TOTAL])));
	}
	fputs("]}\n", file);
	return json_stream_result(&stream, err);
}
