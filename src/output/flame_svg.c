#include "output/flame_svg.h"

#include <math.h>

#include "base/hash.h"
#include "base/scope.h"
#include "base/text.h"

/* web/picture.js reads the layout back from the elements, and shares only this width. */
#define CHARACTER_WIDTH 6.7
#define TEXT_INSET 3
#define MARGIN 12
#define ROW_HEIGHT 17
#define HEADER_HEIGHT 78
#define FOOTER_HEIGHT 52
#define GRAPH_WIDTH (SVG_WIDTH - 2 * MARGIN)

/* As in web/colours.js: a diff's deepest colour stands for at least this change. */
#define LEAST_FULL_POINTS 10

EMBED_TEXT(picture_css, "src/output/web/picture.css");
EMBED_TEXT(picture_matcher_js, "src/output/web/matcher.js");
EMBED_TEXT(picture_js, "src/output/web/picture.js");

struct painter {
	FILE *stream;
	const struct flame *flame;
	struct palette palette;
	uint32_t depth;
	double largest_points; /* of a diff */
	bool out_of_memory;
};

static void painter_deinit(struct painter *painter)
{
	palette_deinit(&painter->palette);
}

/* Writes at most `limit` characters, the last two as dots if there are more. */
static void write_xml(struct painter *painter, const char *raw, size_t limit)
{
	AUTO_FREE char *text = text_escaped(raw, "");
	size_t length = 0, written = 0;

	if (!text) {
		painter->out_of_memory = true;
		return;
	}
	for (const char *at = text; *at; at++)
		length += (*at & 0xc0) != 0x80;
	if (length > limit && limit < 3)
		return;
	for (const char *at = text; *at; at++) {
		if ((*at & 0xc0) != 0x80 && length > limit && written++ == limit - 2) {
			fputs("..", painter->stream);
			return;
		}
		if (strchr("<>&\"'", *at))
			fprintf(painter->stream, "&#%d;", *at);
		else
			fputc_unlocked(*at, painter->stream);
	}
}

static void get_sides(const struct diff *diff, const struct call_node *node,
		      uint64_t weights[SIDE_COUNT])
{
	for (int side = 0; side < SIDE_COUNT; side++)
		weights[side] = diff->node_totals[side].items[node->view_node];
}

static double points_of(const struct diff *diff, const struct call_node *node)
{
	uint64_t weights[SIDE_COUNT];

	get_sides(diff, node, weights);
	return diff_points(diff, weights);
}

/* As hex, which every viewer of SVG knows. The last two are from 0 to 1. */
static void write_hsl(FILE *stream, double hue, double saturation, double lightness)
{
	static const double offsets[] = { 0, 8, 4 };
	const double reach = saturation * fmin(lightness, 1 - lightness);

	fputc('#', stream);
	for (size_t i = 0; i < COUNT_OF(offsets); i++) {
		const double turn = fmod(offsets[i] + hue / 30 + 12, 12);

		fprintf(stream, "%02lx",
			lround(255 *
			       (lightness - reach * fmax(-1, fmin(fmin(turn - 3, 9 - turn), 1)))));
	}
}

static void write_fill(const struct painter *painter, const struct call_node *node,
		       bool is_rootless)
{
	const struct label *label = view_label(painter->flame->view, node->label);
	FILE *stream = painter->stream;

	if (painter->flame->diff) {
		const double points = points_of(painter->flame->diff, node);
		const double strength = sqrt(fabs(points) / painter->largest_points);

		write_hsl(stream, points > 0 ? 4 : 214, 0.85 * fmin(1, 4 * strength),
			  0.9 - 0.25 * strength);
	} else if (label_is_function(label)) {
		const struct palette *palette = &painter->palette;
		const uint64_t noise = hash_bytes(label->name, strlen(label->name));

		write_hsl(stream,
			  palette->libraries.items[palette->by_label.items[node->label]].hue +
				  (int)(noise % 13) - 6,
			  is_rootless ? 0.2 : 0.66, 0.71 + (double)(noise / 13 % 9) / 100);
	} else if (label->kind == LABEL_MARK) {
		fputs("url(#hatch)", stream);
	} else {
		fputs(label->kind == LABEL_STATE ? "#b4c6e4" : "#dcdfe4", stream);
	}
}

static void write_details(struct painter *painter, const struct call_node *node)
{
	const struct view *view = painter->flame->view;
	const struct diff *diff = painter->flame->diff;
	const struct label *label = view_label(view, node->label);
	char weight[WEIGHT_TEXT_SIZE];
	uint64_t weights[SIDE_COUNT];

	fputs(" (", painter->stream);
	write_xml(painter, label->library, SIZE_MAX);
	fputs(*label->library ? ", " : "", painter->stream);
	if (diff) {
		get_sides(diff, node, weights);
		fprintf(painter->stream, "%.2f%% to %.2f%%, %+.2f points)",
			diff_percent(diff, BEFORE, weights[BEFORE]),
			diff_percent(diff, AFTER, weights[AFTER]), diff_points(diff, weights));
	} else {
		fprintf(painter->stream, "%s, %.2f%%)", weight_in_words(view, node->total, weight),
			view_percent(view, node->total));
	}
}

static void write_frame(struct painter *painter, const struct call_node *node, uint64_t offset,
			bool is_rootless)
{
	const struct view *view = painter->flame->view;
	const char *name = view_label(view, node->label)->name;
	const double start = view_percent(view, offset) / 100,
		     share = view_percent(view, node->total) / 100;
	const double x = MARGIN + start * GRAPH_WIDTH, width = share * GRAPH_WIDTH;
	const uint32_t row = painter->flame->from_leaf ? node->depth : painter->depth - node->depth;
	const uint32_t y = HEADER_HEIGHT + row * ROW_HEIGHT;
	FILE *stream = painter->stream;

	fprintf(stream, "<g data-depth=\"%u\" data-start=\"%.8f\" data-share=\"%.8f\" data-name=\"",
		node->depth, start, share);
	write_xml(painter, name, SIZE_MAX);
	fputs("\"><title>", stream);
	write_xml(painter, name, SIZE_MAX);
	write_details(painter, node);
	fprintf(stream,
		"</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" rx=\"2\" fill=\"",
		x, y, width, ROW_HEIGHT - 1);
	write_fill(painter, node, is_rootless);
	fprintf(stream, "\"/><text x=\"%.2f\" y=\"%u\">", x + TEXT_INSET, y + ROW_HEIGHT - 5);
	write_xml(painter, name, (size_t)fmax(0, (width - 2 * TEXT_INSET) / CHARACTER_WIDTH));
	fputs("</text></g>\n", stream);
}

static void write_frames(struct painter *painter, const struct call_tree *tree)
{
	/* Where the next node of each depth starts. */
	AUTO_FREE uint64_t *offsets = calloc(painter->depth + 2, sizeof(*offsets));
	uint32_t rootless_end = 0;

	if (!offsets) {
		painter->out_of_memory = true;
		return;
	}
	fprintf(painter->stream, "<g id=\"frames\" data-left=\"%d\" data-width=\"%d\">\n", MARGIN,
		GRAPH_WIDTH);
	for (uint32_t index = 0; index < tree->nodes.count && painter->flame->view->total;
	     index++) {
		const struct call_node *node = &tree->nodes.items[index];
		const struct label *label = view_label(painter->flame->view, node->label);

		if (label->kind == LABEL_MARK && strcmp(label->name, "[truncated]") == 0 &&
		    !painter->flame->from_leaf)
			rootless_end = MAX(rootless_end, node->end);
		write_frame(painter, node, offsets[node->depth], index < rootless_end);
		offsets[node->depth + 1] = offsets[node->depth];
		offsets[node->depth] += node->total;
	}
	fputs("</g>\n", painter->stream);
}

static void write_header(struct painter *painter, uint32_t height)
{
	FILE *stream = painter->stream;
	struct caption caption;

	flame_caption(painter->flame, &caption);
	fprintf(stream,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\">\n"
		"<style>\n%s</style>\n"
		"<pattern id=\"hatch\" width=\"6\" height=\"6\" patternUnits=\"userSpaceOnUse\" patternTransform=\"rotate(45)\">"
		"<rect width=\"6\" height=\"6\" fill=\"#eceef1\"/><rect width=\"2\" height=\"6\" fill=\"#c3c8d0\"/></pattern>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
		SVG_WIDTH, height, SVG_WIDTH, height, picture_css);
	for (int line = 0; line < CAPTION_LINES; line++) {
		fprintf(stream, "<text class=\"%s\" x=\"%d\" y=\"%d\">", line ? "note" : "title",
			MARGIN, 28 + 19 * line);
		write_xml(painter, caption.lines[line], line ? 170 : 105);
		fputs("</text>\n", stream);
	}
	fprintf(stream,
		"<text id=\"reset\" class=\"button\" x=\"%d\" y=\"28\"/><text id=\"search\" class=\"button\" x=\"%d\" y=\"28\"/>\n",
		SVG_WIDTH - MARGIN - 100, SVG_WIDTH - MARGIN);
}

static void write_legend(struct painter *painter, uint32_t y)
{
	double x = MARGIN;

	array_for_each(library, &painter->palette.libraries) {
		const double width = 30 + CHARACTER_WIDTH * (double)printed_width(library->library);

		if (!*library->library || x + width > SVG_WIDTH - MARGIN)
			continue;
		fprintf(painter->stream,
			"<rect x=\"%.0f\" y=\"%u\" width=\"10\" height=\"10\" rx=\"2\" fill=\"", x,
			y - 9);
		write_hsl(painter->stream, library->hue, 0.66, 0.73);
		fprintf(painter->stream, "\"/><text x=\"%.0f\" y=\"%u\">", x + 14, y);
		write_xml(painter, library->library, SIZE_MAX);
		fputs("</text>\n", painter->stream);
		x += width;
	}
}

int flame_svg_write(FILE *stream, const struct flame *flame, const struct call_tree *tree,
		    struct error *err)
{
	AUTO(painter_deinit)
	struct painter painter = { stream, flame, .largest_points = LEAST_FULL_POINTS };

	if (!flame->diff && !palette_init(&painter.palette, flame->view))
		return error_no_memory(err);
	array_for_each(node, &tree->nodes) {
		painter.depth = MAX(painter.depth, node->depth);
		if (flame->diff)
			painter.largest_points =
				fmax(painter.largest_points, fabs(points_of(flame->diff, node)));
	}

	const uint32_t height = HEADER_HEIGHT + (painter.depth + 1) * ROW_HEIGHT + FOOTER_HEIGHT;

	write_header(&painter, height);
	write_frames(&painter, tree);
	write_legend(&painter, height - 31);
	fprintf(stream,
		"<text id=\"details\" x=\"%d\" y=\"%u\"/><text id=\"matched\" x=\"%d\" y=\"%u\"/>\n"
		"<script><![CDATA[\n%s%s]]></script>\n</svg>\n",
		MARGIN, height - 11, SVG_WIDTH - MARGIN, height - 11, picture_matcher_js,
		picture_js);
	return painter.out_of_memory ? error_no_memory(err) : 0;
}
