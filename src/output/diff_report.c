#include "output/diff_report.h"

#include <math.h>

#include "base/text.h"
#include "output/json_stream.h"
#include "output/wording.h"

#define FORMAT_VERSION 1
#define SMALLEST_SHOWN_POINTS 0.005

static void write_shares(FILE *stream, const struct diff *diff, const uint64_t weights[SIDE_COUNT])
{
	const double points = diff_points(diff, weights);

	for (int side = 0; side < SIDE_COUNT; side++) {
		if (weights[side])
			fprintf(stream, "%7.2f%% ", view_percent(diff->sides[side], weights[side]));
		else
			fprintf(stream, "%8s ", "-");
	}
	if (fabs(points) < SMALLEST_SHOWN_POINTS)
		fprintf(stream, "%8s   ", "");
	else
		fprintf(stream, "%+8.2f   ", points);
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
	fputs("Each is scaled to 100%, and changes are in percentage points.\n\n", stream);
	fprintf(stream, "%17s%29s\n", "Self", "Total");
	fprintf(stream, "%8s %8s %8s   %8s %8s %8s   Function\n", "Before", "After", "Change",
		"Before", "After", "Change");
	for (size_t i = 0; i < rows; i++) {
		const struct change *change = &diff->changes.items[diff->ranked.items[i]];

		write_shares(stream, diff, change->self);
		write_shares(stream, diff, change->total);
		write_label(stream, view_label(&diff->shape, change->label));
		fputc('\n', stream);
	}
	if (rows < count)
		fprintf(stream, "%58s... and %zu more (--limit 0 lists all)\n", "", count - rows);
}

static json_t *describe_side(const struct view *view)
{
	return json_pack("{so so so so ss so}", "command", json_text(view->profile->run->command),
			 "samples", json_count(view->tally.samples), "complete",
			 json_count(view->tally.complete), "lost",
			 json_count(run_lost_samples(view->profile->run)), "unit",
			 weight_unit_name(view->unit), "weight", json_weight(view, view->total));
}

static json_t *describe_shares(const struct diff *diff, const uint64_t weights[SIDE_COUNT])
{
	const struct view *before = diff->sides[BEFORE], *after = diff->sides[AFTER];

	return json_pack("{so so sf sf sf}", "before", json_weight(before, weights[BEFORE]),
			 "after", json_weight(after, weights[AFTER]), "before_percent",
			 view_percent(before, weights[BEFORE]), "after_percent",
			 view_percent(after, weights[AFTER]), "change", diff_points(diff, weights));
}

int diff_write_json(FILE *file, const struct diff *diff, struct error *err)
{
	struct json_stream stream = { file };

	json_stream_open(&stream, json_pack("{si so so}", "version", FORMAT_VERSION, "before",
					    describe_side(diff->sides[BEFORE]), "after",
					    describe_side(diff->sides[AFTER])));
	fputs(",\n\"functions\": [", file);
	for (size_t i = 0; i < diff->ranked.count; i++) {
		const struct change *change = &diff->changes.items[diff->ranked.items[i]];
		const struct label *label = view_label(&diff->shape, change->label);

		json_stream_item(&stream, i);
		json_stream_value(&stream,
				  json_pack("{so so so so}", "name", json_text(label->name),
					    "library", json_text(label->library), "self",
					    describe_shares(diff, change->self), "total",
					    describe_shares(diff, change->total)));
	}
	fputs("]}\n", file);
	return json_stream_result(&stream, err);
}
