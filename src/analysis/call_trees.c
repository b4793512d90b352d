#include "analysis/call_trees.h"

#include <string.h>

#include "base/hash.h"
#include "base/scope.h"

/* A stack that is being followed from its leaf. `node` is the next frame to visit. */
struct climber {
	uint32_t node, label;
	uint64_t weight;
};

/* A call node that is still to be written. */
struct branch {
	uint32_t label, parent;
	uint32_t first, count; /* its climbers; or, from the root, its view node */
	uint64_t total;
};

struct link {
	uint32_t first_child, next_sibling;
};

/* The tree grows without recursion, since a stack from a file may be of any depth. */
struct grower {
	const struct view *view;
	const struct call_tree_options *options;
	uint64_t min_weight;
	ARRAY(struct branch) branches; /* the last is next */
	ARRAY(struct link) links;      /* by view node, among the heavy ones */
	ARRAY(uint64_t) selves;	       /* by view node */
	ARRAY(struct climber) climbers, spare_climbers;
	ARRAY(uint32_t) branch_of_label; /* zero between uses */
};

static void grower_deinit(struct grower *grower)
{
	array_deinit(&grower->branches);
	array_deinit(&grower->links);
	array_deinit(&grower->selves);
	array_deinit(&grower->climbers);
	array_deinit(&grower->spare_climbers);
	array_deinit(&grower->branch_of_label);
}

static bool prepare_from_root(struct grower *grower)
{
	const struct view *view = grower->view;

	/* Most pages of these are never touched, so calloc is far cheaper than clearing them. */
	grower->links.items = calloc(view->nodes.count, sizeof(*grower->links.items));
	grower->selves.items = calloc(view->nodes.count, sizeof(*grower->selves.items));
	if (!grower->links.items || !grower->selves.items)
		return false;
	for (uint32_t id = 1; id < view->nodes.count; id++) {
		if (view->node_totals.items[id] < grower->min_weight)
			continue;

		struct link *parent = &grower->links.items[view_node(view, id)->parent];

		grower->links.items[id].next_sibling = parent->first_child;
		parent->first_child = id;
	}
	array_for_each(stack, &view->stacks)
		if (view->node_totals.items[stack->node] >= grower->min_weight)
			grower->selves.items[stack->node] += stack->weight;
	return array_push(&grower->branches, (struct branch){ .total = view->total });
}

static bool prepare_from_leaf(struct grower *grower)
{
	const struct view *view = grower->view;

	if (!array_reserve(&grower->climbers, view->stacks.count) ||
	    !array_reserve(&grower->spare_climbers, view->stacks.count) ||
	    !array_extend(&grower->branch_of_label, view->labels.count))
		return false;
	array_for_each(stack, &view->stacks)
		grower->climbers.items[grower->climbers.count++] =
			(struct climber){ .node = stack->node, .weight = stack->weight };
	return array_push(&grower->branches,
			  (struct branch){ .count = view->stacks.count, .total = view->total });
}

static bool branch_to_callees(struct grower *grower, uint32_t view_parent, uint32_t parent)
{
	const struct view *view = grower->view;
	const struct link *links = grower->links.items;

	for (uint32_t id = links[view_parent].first_child; id; id = links[id].next_sibling)
		if (!array_push(&grower->branches,
				(struct branch){ view_node(view, id)->label, parent, id, 0,
						 view->node_totals.items[id] }))
			return false;
	return true;
}

/* Moves each climber up a frame, and makes a branch for each label that they meet. */
static bool climb(struct grower *grower, const struct branch *from, uint32_t parent)
{
	for (uint32_t i = 0; i < from->count; i++) {
		struct climber *climber = &grower->climbers.items[from->first + i];
		const struct view_node *node = view_node(grower->view, climber->node);
		uint32_t *position = &grower->branch_of_label.items[node->label];

		climber->node = node->parent;
		climber->label = node->label;
		if (!*position) {
			if (!array_push(&grower->branches, (struct branch){ node->label, parent }))
				return false;
			*position = grower->branches.count;
		}
		grower->branches.items[*position - 1].count++;
		grower->branches.items[*position - 1].total += climber->weight;
	}
	return true;
}

/* Sorts the climbers by counting, so that each new branch's lie together. */
static void share_out_climbers(struct grower *grower, const struct branch *from, size_t first_new)
{
	struct branch *branches = grower->branches.items;
	struct climber *spare = grower->spare_climbers.items;
	uint32_t end = from->first;

	for (size_t i = first_new; i < grower->branches.count; i++)
		branches[i].first = end += branches[i].count;
	memcpy(spare, &grower->climbers.items[from->first], from->count * sizeof(*spare));
	for (uint32_t i = 0; i < from->count; i++) {
		struct branch *branch =
			&branches[grower->branch_of_label.items[spare[i].label] - 1];

		grower->climbers.items[--branch->first] = spare[i];
	}
}

static bool branch_to_callers(struct grower *grower, const struct branch *from, uint32_t parent)
{
	const size_t first_new = grower->branches.count;
	size_t kept = first_new;

	if (!from->count)
		return true;
	if (!climb(grower, from, parent))
		return false;
	share_out_climbers(grower, from, first_new);
	for (size_t i = first_new; i < grower->branches.count; i++) {
		const struct branch *branch = &grower->branches.items[i];

		grower->branch_of_label.items[branch->label] = 0;
		if (branch->label && branch->total >= grower->min_weight)
			grower->branches.items[kept++] = *branch;
	}
	grower->branches.count = kept;
	return true;
}

static uint64_t self_weight(const struct grower *grower, const struct branch *branch)
{
	uint64_t self = 0;

	if (!grower->options->from_leaf)
		return grower->selves.items[branch->first];
	for (uint32_t i = 0; i < branch->count; i++) {
		const struct climber *climber = &grower->climbers.items[branch->first + i];

		self += climber->node ? 0 : climber->weight;
	}
	return self;
}

/* The sibling that is written first sorts last. */
static int compare_branches(const void *left, const void *right, void *context)
{
	const struct grower *grower = context;
	const struct branch *a = left, *b = right;

	if (!grower->options->by_name && a->total != b->total)
		return COMPARE(a->total, b->total);

	const int order = strcmp(view_label(grower->view, b->label)->name,
				 view_label(grower->view, a->label)->name);

	return order ? order : COMPARE(b->label, a->label);
}

static uint64_t extend_path(uint64_t path, const struct label *label)
{
	const uint64_t parts[] = { path, hash_bytes(label->name, strlen(label->name)),
				   hash_bytes(label->library, strlen(label->library)) };

	return hash_bytes(parts, sizeof(parts));
}

/* The tree has room for one more node. */
static bool grow_branch(struct grower *grower, struct call_tree *tree, const struct branch *branch)
{
	const struct call_tree_options *options = grower->options;
	const uint32_t index = tree->nodes.count;
	const struct call_node *parent = &tree->nodes.items[branch->parent];
	const struct call_node node = {
		.label = branch->label,
		.parent = branch->parent,
		.depth = index ? parent->depth + 1 : 0,
		.end = index + 1,
		.total = branch->total,
		.self = self_weight(grower, branch),
		.path = index ? extend_path(parent->path, view_label(grower->view, branch->label))
			      : 0,
		.view_node = options->from_leaf ? 0 : branch->first,
	};
	const size_t first_new = grower->branches.count;

	tree->nodes.items[tree->nodes.count++] = node;
	if (index && options->is_open && !options->is_open(options->context, &node))
		return true;
	if (!(options->from_leaf ? branch_to_callers(grower, branch, index)
				 : branch_to_callees(grower, branch->first, index)))
		return false;
	qsort_r(grower->branches.items + first_new, grower->branches.count - first_new,
		sizeof(*branch), compare_branches, grower);
	return true;
}

int call_tree_build(struct call_tree *tree, const struct view *view,
		    const struct call_tree_options *options, struct error *err)
{
	AUTO(grower_deinit) struct grower grower = { view, options, MAX(options->min_weight, 1) };

	tree->nodes.count = 0;
	if (!(options->from_leaf ? prepare_from_leaf(&grower) : prepare_from_root(&grower)))
		return error_no_memory(err);
	while (grower.branches.count) {
		const struct branch branch = grower.branches.items[--grower.branches.count];

		if (!array_reserve(&tree->nodes, 1) || !grow_branch(&grower, tree, &branch))
			return error_no_memory(err);
	}
	for (size_t i = tree->nodes.count; i-- > 1;) {
		struct call_node *parent = &tree->nodes.items[tree->nodes.items[i].parent];

		parent->end = MAX(parent->end, tree->nodes.items[i].end);
	}
	return 0;
}
