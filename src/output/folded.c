#include "output/folded.h"

#include <inttypes.h>

#include "analysis/call_trees.h"
#include "base/scope.h"
#include "base/text.h"

#define KERNEL_SUFFIX "_[k]"

struct folder {
	FILE *stream;
	const struct view *view;
	ARRAY(char) line;
	ARRAY(size_t) lengths; /* of the line, at each depth */
};

static void folder_deinit(struct folder *folder)
{
	array_deinit(&folder->line);
	array_deinit(&folder->lengths);
}

/* Nodes come in depth-first order, so each only replaces the end of the line. */
static bool fold_node(void *context, struct call_node *node)
{
	struct folder *folder = context;

	if (!array_extend(&folder->lengths, node->depth + 1))
		return false;
	if (!node->depth)
		return true;

	const struct label *label = view_label(folder->view, node->label);
	const size_t room = TEXT_ESCAPED_SIZE(strlen(label->name));

	folder->line.count = folder->lengths.items[node->depth - 1];
	if (!array_reserve(&folder->line, room + sizeof(KERNEL_SUFFIX ";")))
		return false;

	char *line = folder->line.items, *name = line + folder->line.count;

	text_escape(name, room, label->name, ";");

	const size_t length =
		stpcpy(name + strlen(name), label->kind == LABEL_KERNEL ? KERNEL_SUFFIX ";" : ";") -
		line;

	folder->lengths.items[node->depth] = length;
	if (node->self) {
		fwrite_unlocked(line, 1, length - 1, folder->stream);
		fprintf(folder->stream, " %" PRIu64 "\n", view_amount(folder->view, node->self));
	}
	return true;
}

int folded_write(FILE *stream, const struct view *view, struct error *err)
{
	AUTO(folder_deinit) struct folder folder = { stream, view };

	return call_tree_walk(view, &(struct call_tree_options){ .by_name = true }, fold_node,
			      &folder, err);
}
