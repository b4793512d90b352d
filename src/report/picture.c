#include "report/picture.h"

#include "analysis/call_trees.h"
#include "base/scope.h"
#include "output/flame_svg.h"

#define FRAMES_PER_PIXEL 10
#define MAX_FRAMES 20000

static size_t count_heavy(const struct call_tree *tree, uint64_t min_weight)
{
	size_t count = 0;

	array_for_each(node, &tree->nodes)
		count += node->total >= min_weight;
	return count;
}

int picture_write(FILE *stream, const struct flame *flame, struct error *err)
{
	const struct view *view = flame->view;
	AUTO(call_tree_deinit) struct call_tree tree = { 0 };
	struct call_tree_options options = {
		.from_leaf =
			flame->from_leaf && !flame->diff, /* a diff's shape is inverted already */
		.by_name = true,
		.min_weight = view->total / SVG_WIDTH / FRAMES_PER_PIXEL + 1,
	};

	if (call_tree_build(&tree, view, &options, err))
		return err->code;
	while (count_heavy(&tree, options.min_weight) > MAX_FRAMES &&
	       2 * options.min_weight < view->total / 50)
		options.min_weight *= 2;
	if (tree.nodes.count > MAX_FRAMES && call_tree_build(&tree, view, &options, err))
		return err->code;
	return flame_svg_write(stream, flame, &tree, err);
}
