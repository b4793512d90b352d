#include "base/clock.h"
#include "output/span_report.h"

static json_t *microseconds(uint64_t time)
{
	return json_real((double)time / NS_PER_US);
}

/* Names, leaf first. */
static json_t *list_frames(const struct view *view, uint32_t node)
{
	json_t *list = json_array();

	for (; node && view_node_label(view, node)->kind != LABEL_GROUP;
	     node = view_node(view, node)->parent)
		list = json_append(list, json_text(view_node_label(view, node)->name));
	return list;
}

static json_t *list_buckets(const struct span_group *group)
{
	json_t *list = json_array();

	for (int i = 0; i < SPAN_BUCKETS; i++)
		if (group->buckets[i])
			list = json_append(list,
					   json_pack("{so so}", "from", microseconds(1ULL << i),
						     "count", json_count(group->buckets[i])));
	return list;
}

static json_t *list_slowest(const struct view *view, const struct span_group *group)
{
	json_t *list = json_array();

	for (size_t i = 0; i < MIN(group->count, SLOWEST_SPANS); i++) {
		const struct span *span = &group->slowest[i];

		list = json_append(
			list,
			json_pack("{so so}", "duration", microseconds(span->duration), "frames",
				  list_frames(view, view->stacks.items[span->stack].node)));
	}
	return list;
}

static json_t *list_holders(const struct view *view, const struct spans *spans,
			    const struct span_group *group)
{
	json_t *list = json_array();

	for (size_t i = 0; i < group->party_count; i++) {
		const struct span_party *party = &spans->parties.items[group->first_party + i];

		if (party->is_holder)
			list = json_append(list,
					   json_pack("{so so}", "total", microseconds(party->total),
						     "frames", list_frames(view, party->node)));
	}
	return list;
}

void span_json_write(struct json_stream *stream, const struct view *view, const struct spans *spans)
{
	fprintf(stream->file, ",\n\"%s\": [", spans->are_locks ? "locks" : "calls");
	array_for_each(group, &spans->groups) {
		json_t *object = json_pack(
			"{so so so so so so so so}", "name", json_text(group->name), "count",
			json_count(group->count), "total", microseconds(group->total), "median",
			microseconds(group->median), "p99", microseconds(group->percentile_99),
			"max", microseconds(group->longest), "histogram", list_buckets(group),
			"slowest", list_slowest(view, group));

		if (spans->are_locks)
			object = json_put(object, "holders", list_holders(view, spans, group));
		json_stream_item(stream, group - spans->groups.items);
		json_stream_value(stream, object);
	}
	fputc(']', stream->file);
}
