#include "analysis/rankings.h"

#include "analysis/view_builder.h"
#include "base/scope.h"

static int compare_by_total(const void *left, const void *right)
{
	const struct rank *a = left, *b = right;

	if (a->total != b->total)
		return COMPARE(b->total, a->total);
	return a->self != b->self ? COMPARE(b->self, a->self) : COMPARE(a->id, b->id);
}

static int compare_by_self(const void *left, const void *right)
{
	const struct rank *a = left, *b = right;

	return a->self != b->self ? COMPARE(b->self, a->self) : compare_by_total(left, right);
}

bool ranking_start(struct ranking *ranking, size_t id_count)
{
	ranking->ranks.count = 0;
	return array_extend(&ranking->ranks, id_count);
}

void ranking_finish(struct ranking *ranking, enum rank_order order)
{
	struct rank *ranks = ranking->ranks.items;
	size_t kept = 0;

	for (uint32_t id = 0; id < ranking->ranks.count; id++)
		if (ranks[id].total)
			ranks[kept++] = (struct rank){ id, ranks[id].self, ranks[id].total };
	ranking->ranks.count = kept;
	array_sort(&ranking->ranks, order == RANK_BY_SELF ? compare_by_self : compare_by_total);
}

int rank_functions(const struct view *view, enum rank_order order, struct ranking *ranking,
		   struct error *err)
{
	if (!ranking_start(ranking, view->labels.count))
		return error_no_memory(err);
	for (uint32_t id = 0; id < view->labels.count; id++) {
		const struct label *label = view_label(view, id);

		if (label_is_function(label) || label->kind == LABEL_MARK)
			ranking->ranks.items[id] = (struct rank){ id, label->self, label->total };
	}
	ranking_finish(ranking, order);
	return 0;
}

/* Whether the call from the node's parent to the node also stands nearer to the root. */
static bool repeats_call(const struct view *view, const struct view_node *node)
{
	const struct view_node *parent = view_node(view, node->parent);

	if (node->is_outermost || parent->is_outermost)
		return false;
	for (const struct view_node *at = parent; at->parent; at = view_node(view, at->parent))
		if (at->label == node->label && view_node(view, at->parent)->label == parent->label)
			return true;
	return false;
}

static int rank_calls(const struct view *view, uint32_t label, bool wants_callers,
		      struct ranking *ranking, struct error *err)
{
	if (!ranking_start(ranking, view->labels.count))
		return error_no_memory(err);
	for (uint32_t id = 1; id < view->nodes.count; id++) {
		const struct view_node *node = view_node(view, id);
		const struct view_node *parent = view_node(view, node->parent);

		if ((wants_callers ? node : parent)->label == label && node->parent &&
		    !repeats_call(view, node))
			ranking->ranks.items[(wants_callers ? parent : node)->label].total +=
				view->node_totals.items[id];
	}
	ranking_finish(ranking, RANK_BY_TOTAL);
	return 0;
}

int rank_callers(const struct view *view, uint32_t label, struct ranking *ranking,
		 struct error *err)
{
	return rank_calls(view, label, true, ranking, err);
}

int rank_callees(const struct view *view, uint32_t label, struct ranking *ranking,
		 struct error *err)
{
	return rank_calls(view, label, false, ranking, err);
}

/* Gives each function the first label of its library, to stand for it. */
static bool find_libraries(const struct view *view, uint32_t *library_of_label)
{
	struct library {
		const char *name; /* interned, so that its address will do */
		uint32_t label;
	};
	AUTO(table_deinit) struct table libraries = TABLE_OF(struct library, name);

	for (uint32_t id = 1; id < view->labels.count; id++) {
		const struct label *label = view_label(view, id);

		if (!label_is_function(label))
			continue;

		struct library *library =
			table_add(&libraries, (const void *)&label->library, NULL);

		if (!library)
			return false;
		library->label = library->label ?: id;
		library_of_label[id] = library->label;
	}
	return true;
}

static bool enters_library(const struct view *view, const uint32_t *library_of_label, uint32_t node)
{
	const uint32_t library = library_of_label[view_node(view, node)->label];

	while ((node = view_node(view, node)->parent))
		if (library_of_label[view_node(view, node)->label] == library)
			return false;
	return true;
}

static void count_library(const struct view *view, const uint32_t *libraries, uint32_t node,
			  uint64_t weight, struct ranking *ranking)
{
	const uint32_t library = libraries[view_node(view, node)->label];

	if (library && enters_library(view, libraries, node))
		ranking->ranks.items[library].total += weight;
}

int rank_libraries(const struct view *view, struct ranking *ranking, struct error *err)
{
	AUTO_FREE uint32_t *libraries = calloc(view->labels.count, sizeof(*libraries));

	if (!libraries || !find_libraries(view, libraries) ||
	    !ranking_start(ranking, view->labels.count))
		return error_no_memory(err);
	for (uint32_t id = 1; id < view->labels.count; id++)
		ranking->ranks.items[libraries[id]].self += view_label(view, id)->self;
	for (uint32_t id = 1; !view->has_no_tree && id < view->nodes.count; id++)
		count_library(view, libraries, id, view->node_totals.items[id], ranking);
	for (size_t i = 0; view->has_no_tree && i < view->stacks.count; i++) {
		uint32_t id;

		if (!view_visit(view, &view->stacks.items[i], &id))
			return error_no_memory(err);
		for (; id; id = view_node(view, id)->parent)
			count_library(view, libraries, id, view->stacks.items[i].weight, ranking);
	}
	ranking_finish(ranking, RANK_BY_SELF);
	return 0;
}

int rank_threads(const struct view *view, struct ranking *ranking, struct error *err)
{
	if (!ranking_start(ranking, view->catalog->threads.count))
		return error_no_memory(err);
	array_for_each(stack, &view->stacks) {
		const struct profile_entry *entry = view_entry(view, stack);
		struct rank *rank = &ranking->ranks.items[entry->thread];

		rank->total += stack->weight;
		rank->self += entry->state == STATE_RUNNING ? stack->weight : 0;
	}
	ranking_finish(ranking, RANK_BY_TOTAL);
	return 0;
}
