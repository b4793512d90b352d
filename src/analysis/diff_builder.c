#include "analysis/diff_builder.h"

#include <math.h>

#include "base/scope.h"
#include "base/tree.h"

/* What a whole side weighs in the shape. */
#define WHOLE_SHARE 0x1p48

void diff_deinit(struct diff *diff)
{
	table_deinit(&diff->shape.labels);
	table_deinit(&diff->shape.nodes);
	array_deinit(&diff->shape.node_totals);
	array_deinit(&diff->changes);
	array_deinit(&diff->ranked);
	for (int side = 0; side < SIDE_COUNT; side++)
		array_deinit(&diff->node_totals[side]);
	for (int kind = 0; kind < LABEL_KIND_COUNT; kind++)
		string_pool_deinit(&diff->names[kind]);
}

/*
 * Each kind has a pool of its own, so the address of a name identifies a label. States share the
 * functions' pool, because that is what they are once read from folded text.
 */
static struct label *merge_label(struct diff *diff, const struct view *view,
				 const struct label *own)
{
	struct string_pool *names = &diff->names[own->kind == LABEL_STATE ? LABEL_USER : own->kind];
	uint32_t id;

	if (!string_pool_add(names, own->name, strlen(own->name), &id))
		return NULL;

	struct label *label = table_add(&diff->shape.labels, &names->strings.items[id], NULL);

	if (!label)
		return NULL;
	label->kind = own->kind;
	if (!label->library || !*label->library)
		label->library = catalog_module_name(
			view->catalog, catalog_function(view->catalog, own->function)->module);
	return label;
}

static bool merge_labels(struct diff *diff, enum side side, uint32_t *merged)
{
	const struct view *view = diff->sides[side];

	for (uint32_t id = 0; id < view->labels.count; id++) {
		const struct label *own = view_label(view, id);
		struct label *label = merge_label(diff, view, own);

		if (!label || !array_extend(&diff->changes, diff->shape.labels.count))
			return false;
		merged[id] = table_index(&diff->shape.labels, label);
		label->total += (uint64_t)(view_percent(view, own->total) / 100 * WHOLE_SHARE);

		struct change *change = &diff->changes.items[merged[id]];

		change->label = merged[id];
		change->self[side] = own->self;
		change->total[side] = own->total;
	}
	return true;
}

static bool descend(struct diff *diff, uint32_t *node, uint32_t label)
{
	const struct view_node child = { *node, label };

	*node = tree_add(&diff->shape.nodes, &child, label);
	return *node;
}

static bool add_weight(struct diff *diff, enum side side, uint32_t node, uint64_t weight)
{
	if (!array_extend(&diff->node_totals[side], diff->shape.nodes.count))
		return false;
	diff->node_totals[side].items[node] += weight;
	return true;
}

static bool merge_from_root(struct diff *diff, enum side side, const uint32_t *labels)
{
	const struct view *view = diff->sides[side];
	AUTO_FREE uint32_t *merged = calloc(view->nodes.count, sizeof(*merged));

	if (!merged)
		return false;
	for (uint32_t id = 1; id < view->nodes.count; id++) {
		const struct view_node *node = view_node(view, id);

		merged[id] = merged[node->parent];
		if (!descend(diff, &merged[id], labels[node->label]))
			return false;
	}
	array_for_each(stack, &view->stacks)
		if (!add_weight(diff, side, merged[stack->node], stack->weight))
			return false;
	return true;
}

static bool merge_from_leaf(struct diff *diff, enum side side, const uint32_t *labels)
{
	const struct view *view = diff->sides[side];

	array_for_each(stack, &view->stacks) {
		uint32_t merged = 0;

		for (uint32_t id = stack->node; id; id = view_node(view, id)->parent)
			if (!descend(diff, &merged, labels[view_node(view, id)->label]))
				return false;
		if (!add_weight(diff, side, merged, stack->weight))
			return false;
	}
	return true;
}

static bool merge_side(struct diff *diff, enum side side, bool from_leaf)
{
	AUTO_FREE uint32_t *labels = calloc(diff->sides[side]->labels.count, sizeof(*labels));

	if (!labels || !merge_labels(diff, side, labels))
		return false;
	return from_leaf ? merge_from_leaf(diff, side, labels)
			 : merge_from_root(diff, side, labels);
}

/* So far each node has only the weight of the stacks that end in it. */
static bool sum_towards_root(struct diff *diff)
{
	struct view *shape = &diff->shape;

	if (!array_extend(&shape->node_totals, shape->nodes.count))
		return false;
	for (int side = 0; side < SIDE_COUNT; side++) {
		if (!array_extend(&diff->node_totals[side], shape->nodes.count))
			return false;

		uint64_t *totals = diff->node_totals[side].items;

		for (uint32_t id = shape->nodes.count - 1; id; id--)
			totals[view_node(shape, id)->parent] += totals[id];
		for (uint32_t id = 0; id < shape->nodes.count; id++)
			shape->node_totals.items[id] +=
				(uint64_t)(view_percent(diff->sides[side], totals[id]) / 100 *
					   WHOLE_SHARE);
	}
	shape->total = shape->node_totals.items[0];
	return true;
}

struct ranker {
	const struct diff *diff;
	bool by_total;
};

static int compare_changes(const void *left, const void *right, void *context)
{
	const struct ranker *ranker = context;
	const struct diff *diff = ranker->diff;
	const struct change *a = &diff->changes.items[*(const uint32_t *)left];
	const struct change *b = &diff->changes.items[*(const uint32_t *)right];
	const int by_self =
		COMPARE(fabs(diff_points(diff, b->self)), fabs(diff_points(diff, a->self)));
	const int by_total =
		COMPARE(fabs(diff_points(diff, b->total)), fabs(diff_points(diff, a->total)));

	if (by_total && (ranker->by_total || !by_self))
		return by_total;
	return by_self ? by_self
		       : strcmp(view_label(&diff->shape, a->label)->name,
				view_label(&diff->shape, b->label)->name);
}

static bool rank_changes(struct diff *diff, bool by_total)
{
	if (!array_reserve(&diff->ranked, diff->changes.count))
		return false;
	array_for_each(change, &diff->changes) {
		const struct label *label = view_label(&diff->shape, change->label);
		/* In folded text from elsewhere, the first field may well be a function. */
		const bool is_leaf = change->self[BEFORE] || change->self[AFTER];

		if (change->label && (change->total[BEFORE] || change->total[AFTER]) &&
		    (label_is_function(label) || label->kind == LABEL_MARK || is_leaf))
			diff->ranked.items[diff->ranked.count++] = change->label;
	}
	qsort_r(diff->ranked.items, diff->ranked.count, sizeof(uint32_t), compare_changes,
		&(struct ranker){ diff, by_total });
	return true;
}

int diff_build(struct diff *diff, const struct view *before, const struct view *after,
	       const struct diff_options *options, struct error *err)
{
	diff->sides[BEFORE] = before;
	diff->sides[AFTER] = after;
	diff->shape.labels = TABLE_OF(struct label, name);
	diff->shape.nodes = TABLE_OF(struct view_node, label);
	for (int kind = 0; kind < LABEL_KIND_COUNT; kind++)
		if (!string_pool_init(&diff->names[kind]))
			return error_no_memory(err);
	if (!table_add(&diff->shape.nodes, &(struct view_node){ 0 }, NULL) ||
	    !merge_side(diff, AFTER, options->from_leaf) ||
	    !merge_side(diff, BEFORE, options->from_leaf) || !sum_towards_root(diff) ||
	    !rank_changes(diff, options->by_total))
		return error_no_memory(err);
	return 0;
}

bool views_share_a_group(const struct view *before, const struct view *after)
{
	table_for_each(const struct label, old, &before->labels) {
		if (old->kind != LABEL_GROUP)
			continue;
		table_for_each(const struct label, label, &after->labels)
			if (label->kind == LABEL_GROUP && strcmp(label->name, old->name) == 0)
				return true;
	}
	return false;
}
