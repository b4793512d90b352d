/*
 * A table as a tree of shared prefixes. A node's key starts with its parent's index, as a uint32_t,
 * and node 0 is the root. Nodes are never removed.
 */
#pragma once

#include <string.h>
#include <sys/param.h>

#include "base/table.h"

/*
 * Finds the node that has the same key as `*node`, or adds a copy of it. Returns its index, or 0
 * when memory runs out.
 */
#define tree_add(tree, node, last_key_member)                                         \
	tree_add_sized(tree, node, KEY_SIZE_OF(__typeof__(*(node)), last_key_member), \
		       sizeof(*(node)))

/*
 * A new branch is added in a row, so most nodes lie next to their parent and need no hashing. The
 * sizes are constants, so that comparing and copying take a few instructions.
 */
static inline __attribute__((always_inline)) uint32_t
tree_add_sized(struct table *tree, const void *node, size_t key_size, size_t node_size)
{
	const uint32_t next = *(const uint32_t *)node + 1;
	bool added = true;

	if (next < tree->count && memcmp(tree->entries + next * node_size, node, key_size) == 0)
		return next;

	char *entry =
		next == tree->count ? table_add_unlisted(tree, 1) : table_add(tree, node, &added);

	if (!entry)
		return 0;
	if (added)
		memcpy(entry, node, node_size);
	return (size_t)(entry - tree->entries) / node_size;
}

/*
 * A child of the last node is always new. If `parent` is that and there is room, this adds node
 * `parent + 1` for the caller to fill in. Otherwise it returns NULL.
 */
static inline void *tree_append_under(struct table *tree, uint32_t parent, size_t node_size)
{
	if (parent + 1 != tree->count || tree->count >= MIN(tree->capacity, UINT32_MAX - 1))
		return NULL;
	tree->unlisted_count++;
	return tree->entries + tree->count++ * node_size;
}
