#include "analysis/call_trees.h"

#include <string.h>

#include "analysis/view_builder.h"
#include "base/hash.h"
#include "base/scope.h"

#define MAX_LABEL_BYTES 5

/* A stack that is being followed frame by frame. */
struct climber {
	uint32_t next; /* a view node, or with no tree a place in `paths`; 0 at the end */
	uint32_t label;
	uint64_t weight;
};

/* A call node that is still to be written. */
struct branch {
	uint32_t label, parent, depth;
	uint32_t first, count; /* its climbers, if there are any; else its view node */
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
	bool has_climbers;
	ARRAY(struct branch) branches; /* the last is next */
	ARRAY(struct link) links;      /* by view node, among the heavy ones */
	ARRAY(uint64_t) selves;	       /* by view node */
	ARRAY(struct climber) climbers, spare_climbers;
	ARRAY(uint32_t) branch_of_label; /* zero between uses */
	ARRAY(uint8_t) paths;		 /* each stack's labels as LEB128, and then a zero */
};

static void grower_deinit(struct grower *grower)
{
	array_deinit(&grower->branches);
	array_deinit(&grower->links);
	array_deinit(&grower->selves);
	array_deinit(&grower->climbers);
	array_deinit(&grower->spare_climbers);
	array_deinit(&grower->branch_of_label);
	array_deinit(&grower->paths);
}

static bool prepare_links(struct grower *grower)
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

/* Returns where the path starts, or 0 when memory runs out. */
static uint32_t add_path(struct grower *grower, const struct view_stack *stack)
{
	const struct view *view = grower->view;
	const size_t start = MAX(grower->paths.count, 1);
	uint32_t depth; /* with no tree, a node's id is its depth */

	if (!view_visit(view, stack, &depth) || start > UINT32_MAX / 2 ||
	    !array_extend(&grower->paths, start) ||
	    !array_reserve(&grower->paths, (size_t)depth * MAX_LABEL_BYTES + 1))
		return 0;

	uint8_t *end = grower->paths.items + start;

	for (uint32_t i = 0; i < depth; i++) {
		uint32_t label =
			view_node(view, grower->options->from_leaf ? depth - i : i + 1)->label;

		for (; label >= 0x80; label >>= 7)
			*end++ = label | 0x80;
		*end++ = label;
	}
	*end++ = 0;
	grower->paths.count = end - grower->paths.items;
	return start;
}

static bool prepare_climbers(struct grower *grower)
{
	const struct view *view = grower->view;

	if (!array_reserve(&grower->climbers, view->stacks.count) ||
	    !array_reserve(&grower->spare_climbers, view->stacks.count) ||
	    !array_extend(&grower->branch_of_label, view->labels.count))
		return false;
	array_for_each(stack, &view->stacks) {
		uint32_t next = stack->node;

		if (next && view->has_no_tree && !(next = add_path(grower, stack)))
			return false;
		grower->climbers.items[grower->climbers.count++] =
			(struct climber){ .next = next, .weight = stack->weight };
	}
	return array_push(&grower->branches,
			  (struct branch){ .count = view->stacks.count, .total = view->total });
}

static bool branch_by_links(struct grower *grower, const struct branch *from, uint32_t parent)
{
	const struct view *view = grower->view;
	const struct link *links = grower->links.items;

	for (uint32_t id = links[from->first].first_child; id; id = links[id].next_sibling)
		if (!array_push(&grower->branches, (struct branch){ view_node(view, id)->label,
								    parent, from->depth + 1, id, 0,
								    view->node_totals.items[id] }))
			return false;
	return true;
}

/* Past the end, the label is 0. */
static void advance(const struct grower *grower, struct climber *climber)
{
	if (!grower->view->has_no_tree || !climber->next) {
		const struct view_node *node = view_node(grower->view, climber->next);

		climber->next = node->parent;
		climber->label = node->label;
		return;
	}

	const uint8_t *at = grower->paths.items + climber->next;

	climber->label = *at & 0x7f;
	for (unsigned shift = 7; *at++ >= 0x80; shift += 7)
		climber->label |= (uint32_t)(*at & 0x7f) << shift;
	climber->next = *at ? at - grower->paths.items : 0;
}

/* Moves each climber on by a frame, and makes a branch for each label that they meet. */
static bool climb(struct grower *grower, const struct branch *from, uint32_t parent)
{
	for (uint32_t i = 0; i < from->count; i++) {
		struct climber *climber = &grower->climbers.items[from->first + i];

		advance(grower, climber);

		uint32_t *position = &grower->branch_of_label.items[climber->label];

		if (!*position) {
			if (!array_push(&grower->branches,
					(struct branch){ climber->label, parent, from->depth + 1 }))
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

static bool branch_by_climbers(struct grower *grower, const struct branch *from, uint32_t parent)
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

	if (!grower->has_climbers)
		return grower->selves.items[branch->first];
	for (uint32_t i = 0; i < branch->count; i++) {
		const struct climber *climber = &grower->climbers.items[branch->first + i];

		self += climber->next ? 0 : climber->weight;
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

static bool branch_out(struct grower *grower, const struct branch *from, uint32_t parent)
{
	const size_t first_new = grower->branches.count;

	if (!(grower->has_climbers ? branch_by_climbers : branch_by_links)(grower, from, parent))
		return false;
	if (grower->branches.count > first_new + 1)
		qsort_r(grower->branches.items + first_new, grower->branches.count - first_new,
			sizeof(*from), compare_branches, grower);
	return true;
}

int call_tree_walk(const struct view *view, const struct call_tree_options *options,
		   call_visitor *visit, void *context, struct error *err)
{
	AUTO(grower_deinit)
	struct grower grower = { view, options, MAX(options->min_weight, 1),
				 options->from_leaf || view->has_no_tree };

	if (!(grower.has_climbers ? prepare_climbers(&grower) : prepare_links(&grower)))
		return error_no_memory(err);
	for (uint32_t index = 0; grower.branches.count; index++) {
		const struct branch branch = grower.branches.items[--grower.branches.count];
		struct call_node node = {
			.label = branch.label,
			.parent = branch.parent,
			.depth = branch.depth,
			.end = index + 1,
			.total = branch.total,
			.self = self_weight(&grower, &branch),
			.view_node = grower.has_climbers ? 0 : branch.first,
		};

		if (!visit(context, &node))
			return error_no_memory(err);
		if (index && options->is_open && !options->is_open(options->context, &node))
			continue;
		if (!branch_out(&grower, &branch, index))
			return error_no_memory(err);
	}
	return 0;
}

static uint64_t extend_path(uint64_t path, const struct label *label)
{
	const uint64_t parts[] = { path, hash_bytes(label->name, strlen(label->name)),
				   hash_bytes(label->library, strlen(label->library)) };

	return hash_bytes(parts, sizeof(parts));
}

struct keeper {
	struct call_tree *tree;
	const struct view *view;
};

static bool keep_node(void *context, struct call_node *node)
{
	const struct keeper *keeper = context;

	if (node->depth)
		node->path = extend_path(keeper->tree->nodes.items[node->parent].path,
					 view_label(keeper->view, node->label));
	return array_push(&keeper->tree->nodes, *node);
}

int call_tree_build(struct call_tree *tree, const struct view *view,
		    const struct call_tree_options *options, struct error *err)
{
	tree->nodes.count = 0;
	if (call_tree_walk(view, options, keep_node, &(struct keeper){ tree, view }, err))
		return err->code;
	for (size_t i = tree->nodes.count; i-- > 1;) {
		struct call_node *parent = &tree->nodes.items[tree->nodes.items[i].parent];

		parent->end = MAX(parent->end, tree->nodes.items[i].end);
	}
	return 0;
}
