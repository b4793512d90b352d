#include "report/picture.h"

#include "analysis/call_trees.h"
#include "base/scope.h"
#include "output/flame_svg.h"

#define FRAMES_PER_PIXEL 10
#define MAX_FRAMES 20000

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

	do {
		if (call_tree_build(&tree, view, &options, err))
			return err->code;
		options.min_weight *= 2;
	} while (tree.nodes.count > MAX_FRAMES && options.min_weight < view->total / 50);
	return flame_svg_write(stream, flame, &tree, err);
}
