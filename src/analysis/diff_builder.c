#include "analysis/diff_builder.h"

#include <math.h>

#include "analysis/diff_match.h"
#include "analysis/significance.h"
#include "analysis/view_builder.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/tree.h"

/* What the heavier side weighs in the shape. */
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
	/* A lock's address is another in each run. */
	const char *name = text_starts_with(own->name, "[lock 0x") ? "[lock]" : own->name;
	uint32_t id;

	if (!string_pool_add(names, name, strlen(name), &id))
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

static uint64_t weight_in_shape(const struct diff *diff, enum side side, uint64_t weight)
{
	const double heavier = fmax(100, diff_percent(diff, AFTER, diff->sides[AFTER]->total));

	return (uint64_t)(diff_percent(diff, side, weight) / heavier * WHOLE_SHARE);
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
		label->total += weight_in_shape(diff, side, own->total);

		struct change *change = &diff->changes.items[merged[id]];

		change->label = merged[id];
		change->measures[SELF].weights[side] += own->self;
		change->measures[TOTAL].weights[side] += own->total;
		change->is_unmatched |= label_is_unmatched(view, own, diff->sides[!side]);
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

static bool merge_stacks(struct diff *diff, enum side side, const uint32_t *labels, bool from_leaf)
{
	const struct view *view = diff->sides[side];
	AUTO(view_path_deinit) struct view_path path = { 0 };

	array_for_each(stack, &view->stacks) {
		uint32_t leaf, merged = 0;

		if (!view_visit(view, stack, &leaf) || !view_path_trace(&path, view, leaf))
			return false;
		for (size_t i = 0, count = path.nodes.count; i < count; i++) {
			const uint32_t id = path.nodes.items[from_leaf ? i : count - 1 - i];

			if (!descend(diff, &merged, labels[view_node(view, id)->label]))
				return false;
		}
		if (!add_weight(diff, side, merged, stack->weight))
			return false;
	}
	return true;
}

/* Fills `labels` with the shape's label for each of the side's own. */
static bool merge_side(struct diff *diff, enum side side, uint32_t *labels,
		       const struct diff_options *options)
{
	return labels && merge_labels(diff, side, labels) &&
	       (!options->merges_stacks || merge_stacks(diff, side, labels, options->from_leaf));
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
			shape->node_totals.items[id] += weight_in_shape(diff, side, totals[id]);
	}
	shape->total = shape->node_totals.items[0];
	return true;
}

static int compare_sizes(const struct diff *diff, const struct change *a, const struct change *b,
			 enum measure_kind kind)
{
	return COMPARE(fabs(diff_points(diff, b->measures[kind].weights)),
		       fabs(diff_points(diff, a->measures[kind].weights)));
}

static int compare_changes(const void *left, const void *right, void *context)
{
	const struct diff *diff = context;
	const struct change *a = &diff->changes.items[*(const uint32_t *)left];
	const struct change *b = &diff->changes.items[*(const uint32_t *)right];

	if (change_is_significant(a) != change_is_significant(b))
		return change_is_significant(a) ? -1 : 1;
	return compare_sizes(diff, a, b, diff->ranked_by) ?: compare_sizes(diff, a, b, diff->ranked_by == SELF ? TOTAL : SELF) ?: strcmp(view_label(&diff->shape, a->label)->name,
				view_label(&diff->shape, b->label)->name);
}

static bool list_functions(struct diff *diff)
{
	if (!array_reserve(&diff->ranked, diff->changes.count))
		return false;
	array_for_each(change, &diff->changes) {
		const struct label *label = view_label(&diff->shape, change->label);
		const uint64_t *selves = change->measures[SELF].weights;
		const uint64_t *totals = change->measures[TOTAL].weights;
		/* In folded text from elsewhere, the first field may well be a function. */
		const bool is_leaf = selves[BEFORE] || selves[AFTER];

		if (change->label && (totals[BEFORE] || totals[AFTER]) &&
		    (label_is_function(label) || label->kind == LABEL_MARK || is_leaf))
			diff->ranked.items[diff->ranked.count++] = change->label;
	}
	return true;
}

static struct scale plain_scale(const struct view *view)
{
	const bool is_time = view->unit == WEIGHT_IN_MICROSECONDS;

	return (struct scale){ is_time ? WEIGHT_IN_NANOSECONDS : view->unit, 1 };
}

/* Samples that each stand for so much time, or for so many events, are turned into that. */
static struct scale scale_of_periods(const struct view *view)
{
	struct scale scale = plain_scale(view);
	double period = 0;

	if (view->unit != WEIGHT_IN_SAMPLES || view->mixes_events || !view->total)
		return scale;
	array_for_each(event, &view->events) {
		const enum event_unit unit =
			catalog_event_type(view->catalog, event - view->events.items)->unit;

		if (!event->is_shown)
			continue;
		if (unit == UNIT_HITS || event->period_varies || !event->period)
			return plain_scale(view);
		scale.unit = unit == UNIT_NANOSECONDS ? WEIGHT_IN_NANOSECONDS : WEIGHT_IN_EVENTS;
		period += (double)event->period;
	}
	scale.factor = period / (double)view->total;
	return scale;
}

static int choose_scales(struct diff *diff, struct error *err)
{
	for (int side = 0; side < SIDE_COUNT; side++)
		diff->scales[side] = scale_of_periods(diff->sides[side]);

	/* Against folded text, a recording can still be counted in samples. */
	const bool needs_plain_scales = !diff_has_one_unit(diff);

	for (int side = 0; side < SIDE_COUNT; side++) {
		if (needs_plain_scales)
			diff->scales[side] = plain_scale(diff->sides[side]);
		diff->run_counts[side] = diff->sides[side]->profile->input + 1;
		diff->scales[side].factor /= diff->run_counts[side];
		diff->wholes[side] = (double)diff->sides[side]->total;
	}
	if (!diff->is_absolute || diff_has_empty_side(diff))
		return 0;
	if (!diff_has_one_unit(diff))
		return error_set(
			err, -EINVAL,
			"--absolute needs one unit, but one side is in %s and the other in %s; compare shares, or add --weight samples",
			weight_unit_name(diff->scales[BEFORE].unit),
			weight_unit_name(diff->scales[AFTER].unit));
	diff->wholes[AFTER] =
		diff_amount(diff, BEFORE, diff->sides[BEFORE]->total) / diff->scales[AFTER].factor;
	return 0;
}

static bool start_shape(struct diff *diff)
{
	diff->shape.labels = TABLE_OF(struct label, name);
	diff->shape.nodes = TABLE_OF(struct view_node, label);
	for (int kind = 0; kind < LABEL_KIND_COUNT; kind++)
		if (!string_pool_init(&diff->names[kind]))
			return false;
	return table_add(&diff->shape.nodes, &(struct view_node){ 0 }, NULL);
}

int diff_build(struct diff *diff, const struct view *before, const struct view *after,
	       const struct diff_options *options, struct error *err)
{
	AUTO_FREE uint32_t *old_labels = calloc(before->labels.count, sizeof(*old_labels));
	AUTO_FREE uint32_t *new_labels = calloc(after->labels.count, sizeof(*new_labels));

	diff->sides[BEFORE] = before;
	diff->sides[AFTER] = after;
	diff->ranked_by = options->by_total ? TOTAL : SELF;
	diff->is_absolute = options->is_absolute;
	if (choose_scales(diff, err))
		return err->code;
	if (!start_shape(diff) || !merge_side(diff, AFTER, new_labels, options) ||
	    !merge_side(diff, BEFORE, old_labels, options) || !sum_towards_root(diff) ||
	    !list_functions(diff) ||
	    !judge_changes(diff, (uint32_t *const[]){ old_labels, new_labels }))
		return error_no_memory(err);
	qsort_r(diff->ranked.items, diff->ranked.count, sizeof(uint32_t), compare_changes, diff);
	return 0;
}
