#include <inttypes.h>

#include "output/branch_report.h"

static json_t *describe_place(const struct branch_findings *findings, uint32_t location)
{
	const struct code_place place = code_place_of(findings->view, location);
	json_t *object = json_pack("{so so so}", "name", json_text(place.name), "library",
				   json_text(place.library), "address",
				   json_sprintf("0x%" PRIx64, place.address));

	if (!*place.file)
		return object;
	object = json_put(object, "file", json_text(place.file));
	return place.line ? json_put(object, "line", json_count(place.line)) : object;
}

static json_t *describe_row(const struct branch_findings *findings, const struct branch_row *row)
{
	return json_pack("{so so so}", "from", describe_place(findings, row->from), "to",
			 describe_place(findings, row->to), "count", json_count(row->sums.count));
}

static json_t *add_cycles(json_t *object, const struct branch_sums *sums)
{
	if (!sums->timed)
		return object;
	return json_put(object, "cycles", json_real(branch_ratio(sums->cycles, sums->timed)));
}

static json_t *describe_branch(const struct branch_findings *findings, const struct branch_row *row)
{
	const struct branch_site *site = branch_site_at(findings, row->from);
	json_t *object = describe_row(findings, row);

	if (row->sums.judged)
		object = json_put(object, "mispredicted", json_count(row->sums.mispredicted));
	if (row->kind != BRANCH_UNKNOWN)
		object = json_put(object, "kind", json_string(branch_kind_name(row->kind)));
	if (branch_site_has_odds(site))
		object = json_put(object, "taken",
				  json_real(branch_ratio(site->taken, site->reached)));
	return add_cycles(object, &site->sums);
}

static json_t *describe_block(const struct branch_findings *findings, const struct branch_row *row)
{
	return add_cycles(describe_row(findings, row), &row->sums);
}

static void write_rows(struct json_stream *stream, const struct branch_findings *findings,
		       const char *key, const branch_rows *rows,
		       json_t *(*describe)(const struct branch_findings *,
					   const struct branch_row *))
{
	fprintf(stream->file, ",\n\"%s\": [", key);
	for (size_t i = 0; i < rows->count; i++) {
		json_stream_item(stream, i);
		json_stream_value(stream, describe(findings, &rows->items[i]));
	}
	fputc(']', stream->file);
}

static json_t *describe_loop(const struct branch_findings *findings, const struct loop *loop)
{
	json_t *object =
		json_pack("{so so so}", "header", describe_place(findings, loop->header), "count",
			  json_count(loop->passes), "entries", json_count(loop->entries));

	return loop_trips(loop) > 0 ? json_put(object, "trips", json_real(loop_trips(loop)))
				    : object;
}

void branch_json_write(struct json_stream *stream, const struct branch_findings *findings)
{
	write_rows(stream, findings, "branches", &findings->branches, describe_branch);
	write_rows(stream, findings, "blocks", &findings->runs, describe_block);
	fputs(",\n\"loops\": [", stream->file);
	for (size_t i = 0; i < findings->loops.count; i++) {
		json_stream_item(stream, i);
		json_stream_value(stream, describe_loop(findings, &findings->loops.items[i]));
	}
	fputc(']', stream->file);
}
