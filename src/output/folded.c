#include "output/folded.h"

#include <inttypes.h>

#include "base/scope.h"
#include "base/text.h"

#define KERNEL_SUFFIX "_[k]"

int folded_write(FILE *stream, const struct view *view, const struct call_tree *tree,
		 struct error *err)
{
	/* The tree is in depth-first order, so each node only replaces the end of the line. */
	AUTO_ARRAY ARRAY(char) line = { 0 };
	AUTO_FREE size_t *lengths = calloc(tree->nodes.count, sizeof(*lengths)); /* at each depth */

	if (!lengths || !array_reserve(&line, 1))
		return error_no_memory(err);
	array_for_each(node, &tree->nodes) {
		if (!node->depth)
			continue;

		const struct label *label = view_label(view, node->label);
		const size_t room = TEXT_ESCAPED_SIZE(strlen(label->name));

		line.count = lengths[node->depth - 1];
		if (!array_reserve(&line, room + sizeof(KERNEL_SUFFIX ";")))
			return error_no_memory(err);

		char *name = line.items + line.count;

		text_escape(name, room, label->name, ";");
		line.count = stpcpy(name + strlen(name),
				    label->kind == LABEL_KERNEL ? KERNEL_SUFFIX ";" : ";") -
			     line.items;
		lengths[node->depth] = line.count;
		if (node->self) {
			fwrite_unlocked(line.items, 1, line.count - 1, stream);
			fprintf(stream, " %" PRIu64 "\n", view_amount(view, node->self));
		}
	}
	return 0;
}
