#include "output/text_tree.h"

#include <langinfo.h>

#include "output/wording.h"

struct strokes {
	const char *fork, *last_fork, *trunk, *blank;
};

static const struct strokes *choose_strokes(void)
{
	static const struct strokes unicode = { "├─ ", "└─ ", "│  ", "   " };
	static const struct strokes ascii = { "|- ", "`- ", "|  ", "   " };

	return strcmp(nl_langinfo(CODESET), "UTF-8") == 0 ? &unicode : &ascii;
}

static void write_weights(FILE *stream, const struct view *view, const struct call_node *node)
{
	char total[WEIGHT_TEXT_SIZE];

	fprintf(stream, "%7.2f%% %9s ", view_percent(view, node->total),
		weight_format(view->unit, node->total, total));
	if (node->self)
		fprintf(stream, "%7.2f%%  ", view_percent(view, node->self));
	else
		fprintf(stream, "%10s", "");
}

int text_tree_write(FILE *stream, const struct view *view, const struct call_tree *tree,
		    struct error *err)
{
	const struct strokes *strokes = choose_strokes();
	/* What each ancestor adds to the margin. An only child adds nothing. */
	AUTO_ARRAY ARRAY(const char *) margin = { 0 };

	write_preamble(stream, view);
	fprintf(stream, "\n%8s %9s %8s  Function\n", "Total", weight_heading(view->unit), "Self");
	for (uint32_t index = 1; index < tree->nodes.count; index++) {
		const struct call_node *node = &tree->nodes.items[index];
		const bool is_last = node->end == tree->nodes.items[node->parent].end;
		const bool is_only = is_last && index == node->parent + 1;

		margin.count = node->depth - 1;
		write_weights(stream, view, node);
		array_for_each(piece, &margin)
			fputs_unlocked(*piece, stream);
		if (!is_only)
			fputs(is_last ? strokes->last_fork : strokes->fork, stream);
		write_label(stream, view_label(view, node->label));
		fputc('\n', stream);

		const char *below = is_last ? strokes->blank : strokes->trunk;

		if (!array_push(&margin, is_only ? "" : below))
			return error_no_memory(err);
	}
	return 0;
}
