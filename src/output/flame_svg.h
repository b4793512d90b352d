/* A flame graph as a picture, which zooms and searches where scripts may run. */
#pragma once

#include "analysis/call_tree.h"
#include "output/flame.h"

#define SVG_WIDTH 1200

/* Draws every node of the tree, which must be of the flame's view. */
int flame_svg_write(FILE *stream, const struct flame *flame, const struct call_tree *tree,
		    struct error *err);
