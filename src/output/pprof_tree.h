/* The call tree of a compact profile, cut down to its heaviest nodes. */
#pragma once

#include "output/pprof_compact.h"

struct pprof_values {
	uint64_t samples, period;
};

/* Node 0 is the root, its children stand for sets of sample labels, and the rest are frames. */
struct pprof_node {
	uint32_t parent;
	uint32_t name; /* a frame's label in the view, or the number of a set */

	uint32_t entry; /* of the profile: one that has this node's sample labels */
	uint32_t depth; /* in frames */
	uint64_t weight;
	struct pprof_values self;
	struct pprof_values other; /* of the children that were cut */
	bool is_kept;
};

/* Fills an empty table with pprof_nodes. False when memory runs out. */
bool pprof_tree_build(struct table *tree, const struct view *view, struct pprof_limits limits);

/* The path of the label's source file, or "". */
const char *pprof_tree_file(const struct view *view, const struct label *label);
