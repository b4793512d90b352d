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

static bool is_last_child(const struct call_tree *tree, const struct call_node *node)
{
	return node->end == tree->nodes.items[node->parent].end;
}

int text_tree_write(FILE *stream, const struct view *view, const struct call_tree *tree,
		    struct error *err)
{
	const struct strokes *strokes = choose_strokes();
	/* The ancestors that have siblings. An only child adds no margin, so chains stay narrow. */
	AUTO_ARRAY ARRAY(const struct call_node *) forks = { 0 };

	write_preamble(stream, view);
	fprintf(stream, "\n%8s %9s %8s  Function\n", "Total", weight_heading(view->unit), "Self");
	for (uint32_t index = 1; index < tree->nodes.count; index++) {
		const struct call_node *node = &tree->nodes.items[index];
		const bool is_only = is_last_child(tree, node) && index == node->parent + 1;

		while (forks.count && (*array_last(&forks))->end <= index)
			forks.count--;
		write_weights(stream, view, node);
		array_for_each(fork, &forks)
			fputs_unlocked(is_last_child(tree, *fork) ? strokes->blank : strokes->trunk,
				       stream);
		if (!is_only)
			fputs(is_last_child(tree, node) ? strokes->last_fork : strokes->fork,
			      stream);
		write_label(stream, view_label(view, node->label));
		fputc('\n', stream);
		if (!is_only && !array_push(&forks, node))
			return error_no_memory(err);
	}
	return 0;
}
