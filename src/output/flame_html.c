#include "output/flame_html.h"

#include "base/scope.h"
#include "output/html_times.h"
#include "output/json_report.h"
#include "output/json_stream.h"
#include "output/packed_number.h"

/* web/stacks.js reads these. */
#define INLINE_FLAG 1
#define OUTERMOST_FLAG 2
#define ROLE_SHIFT 2
#define SOURCE_SHIFT 4

EMBED_TEXT(page_css, "src/output/web/page.css");
EMBED_TEXT(page_body, "src/output/web/page.html");
EMBED_TEXT(page_matcher_js, "src/output/web/matcher.js");
EMBED_TEXT(page_stacks_js, "src/output/web/stacks.js");
EMBED_TEXT(page_colours_js, "src/output/web/colours.js");
EMBED_TEXT(page_graph_js, "src/output/web/graph.js");
EMBED_TEXT(page_times_js, "src/output/web/times.js");
EMBED_TEXT(page_charts_js, "src/output/web/charts.js");
EMBED_TEXT(page_panel_js, "src/output/web/panel.js");
EMBED_TEXT(page_js, "src/output/web/page.js");

/* For each node but the root: the distance to its parent, its label, its traits and its weights. */
static void write_nodes(FILE *file, const struct flame *flame)
{
	const struct view *view = flame->view;

	for (uint32_t id = 1; id < view->nodes.count; id++) {
		const struct view_node *node = view_node(view, id);

		write_packed(file, id - node->parent);
		write_packed(file, node->label);
		write_packed(file, node->source << SOURCE_SHIFT | node->role << ROLE_SHIFT |
					   (node->is_inline ? INLINE_FLAG : 0) |
					   (node->is_outermost ? OUTERMOST_FLAG : 0));
		for (int side = 0; flame->diff && side < SIDE_COUNT; side++)
			write_packed(file, flame->diff->node_totals[side].items[id]);
		if (!flame->diff)
			write_packed(file, view->node_totals.items[id]);
	}
}

static json_t *describe_label(const struct flame *flame, const struct palette *palette, uint32_t id)
{
	static const char *const kinds[LABEL_KIND_COUNT] = {
		[LABEL_ROOT] = "group",	     [LABEL_GROUP] = "group", [LABEL_USER] = "function",
		[LABEL_KERNEL] = "function", [LABEL_MARK] = "mark",   [LABEL_STATE] = "state",
	};
	const struct label *label = view_label(flame->view, id);
	const struct change *change = flame->diff ? &flame->diff->changes.items[id] : NULL;
	json_t *weights =
		change ? json_pack("[oooo]", json_count(change->measures[SELF].weights[BEFORE]),
				   json_count(change->measures[TOTAL].weights[BEFORE]),
				   json_count(change->measures[SELF].weights[AFTER]),
				   json_count(change->measures[TOTAL].weights[AFTER]))
		       : json_pack("[oo]", json_count(label->self), json_count(label->total));

	return json_pack("[osio]", json_printable(label->name), kinds[label->kind],
			 (int)palette->by_label.items[id], weights);
}

/* The weight that counts as 100%, for each side. */
static json_t *list_wholes(const struct flame *flame)
{
	if (flame->diff)
		return json_pack("[ff]", flame->diff->wholes[BEFORE], flame->diff->wholes[AFTER]);
	return json_pack("[o]", json_count(flame->view->total));
}

static json_t *describe_page(const struct flame *flame, const struct palette *palette,
			     const struct findings *findings)
{
	json_t *lines = json_array(), *libraries = json_array(), *sources = json_array(),
	       *units = json_array();
	const bool has_switch =
		flame->first_frame_set && flame->view->tally.with_source[SOURCE_RUNTIME];
	struct caption caption;

	flame_caption(flame, &caption);
	for (int line = 0; line < CAPTION_LINES; line++)
		lines = json_append(lines, json_printable(caption.lines[line]));
	array_for_each(library, &palette->libraries)
		libraries = json_append(libraries, json_pack("{so si}", "name",
							     json_printable(library->library),
							     "hue", library->hue));
	for (int source = 0; source < SOURCE_COUNT; source++)
		sources = json_append(sources, json_string(frame_source_name(source)));
	for (int side = 0; side < (flame->diff ? SIDE_COUNT : 1); side++)
		units = json_append(
			units,
			json_string(weight_unit_name(
				(flame->diff ? flame->diff->sides[side] : flame->view)->unit)));
	return json_pack(
		"{so so so so so so sb ss* so}", "caption", lines, "libraries", libraries,
		"sources", sources, "units", units, "wholes", list_wholes(flame), "nodeCount",
		json_count(flame->view->nodes.count), "inverted", flame->from_leaf, "frames",
		has_switch ? frame_set_names[flame->first_frame_set - FRAME_SET_ALL] : NULL,
		"truncations", findings ? json_truncations(flame->view, findings) : json_array());
}

int flame_html_write(FILE *file, const struct flame *flame, const struct findings *findings,
		     struct error *err)
{
	AUTO(palette_deinit) struct palette palette = { 0 };
	struct json_stream stream = { file };

	if (!palette_init(&palette, flame->view))
		return error_no_memory(err);
	fprintf(file, "%s<style>\n%s</style>\n<script id=\"profile\" type=\"application/json\">",
		page_body, page_css);
	json_stream_open(&stream, describe_page(flame, &palette, findings));
	fputs(", \"labels\": [", file);
	for (uint32_t id = 0; id < flame->view->labels.count; id++) {
		json_stream_item(&stream, id);
		json_stream_value(&stream, describe_label(flame, &palette, id));
	}
	fputs("]}</script>\n<script id=\"nodes\" type=\"text/plain\">", file);
	write_nodes(file, flame);
	fputs("</script>\n", file);
	if (!flame->diff && html_times_write(file, flame->view, err))
		return err->code;
	fprintf(file, "<script>\n%s%s%s%s%s%s%s%s</script>\n", page_matcher_js, page_stacks_js,
		page_colours_js, page_graph_js, page_times_js, page_charts_js, page_panel_js,
		page_js);
	return json_stream_result(&stream, err);
}
