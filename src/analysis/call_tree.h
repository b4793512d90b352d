/* The part of a view's tree that is worth drawing. analysis/call_trees.h makes it. */
#pragma once

#include "analysis/view.h"

struct call_node {
	uint32_t label; /* in the view */
	uint32_t parent;
	uint32_t depth;
	uint32_t end; /* the index after its last descendant, where its next sibling is, if any */
	uint64_t total;
	uint64_t self; /* of the stacks that end here; children that were left out are not in it */
	uint64_t path; /* a hash of the names from the root: the same in every tree and view */
	uint32_t view_node; /* if the view has a tree, and this one grows from the root */
};

/* In depth-first order: node 0 is the root, and a node's first child follows it. */
struct call_tree {
	ARRAY(struct call_node) nodes;
};

static inline void call_tree_deinit(struct call_tree *tree)
{
	array_deinit(&tree->nodes);
}
