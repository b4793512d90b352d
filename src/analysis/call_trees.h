/* Builds call trees. Beyond one pass over the view, the cost follows the nodes that are kept. */
#pragma once

#include "analysis/call_tree.h"

struct call_tree_options {
	bool from_leaf;	     /* the root's children are leaves, and theirs are their callers */
	bool by_name;	     /* order siblings as a flame graph does, rather than heaviest first */
	uint64_t min_weight; /* lighter nodes are left out */
	/* If set, only the nodes for which it is true get children. It is not asked of the root. */
	bool (*is_open)(void *context, const struct call_node *node);
	void *context;
};

/* Replaces what the tree held. The view must not keep sources apart. */
int call_tree_build(struct call_tree *tree, const struct view *view,
		    const struct call_tree_options *options, struct error *err);

/* The node has neither its `end` nor its `path` yet. False when memory runs out. */
typedef bool call_visitor(void *context, struct call_node *node);

/* Visits the nodes that call_tree_build would make, in their order, and keeps none. */
int call_tree_walk(const struct view *view, const struct call_tree_options *options,
		   call_visitor *visit, void *context, struct error *err);
