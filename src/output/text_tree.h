/* A call tree as indented text. */
#pragma once

#include <stdio.h>

#include "analysis/call_tree.h"

int text_tree_write(FILE *stream, const struct view *view, const struct call_tree *tree,
		    struct error *err);
