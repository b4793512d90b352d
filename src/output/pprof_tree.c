#include "output/pprof_tree.h"

#include "base/scope.h"
#include "base/text.h"
#include "output/pprof_labels.h"

/* The most that the encoding spends on each of these, without their texts. */
#define HEADER_BYTES 6144
#define SAMPLE_BYTES 32
#define LABEL_BYTES 14
#define FUNCTION_BYTES 96 /* with its location, and a mapping */
#define TEXT_BYTES 6

/* All that the labels of a compact sample depend on. */
struct label_set {
	uint32_t comm, process, cgroup, host, event_type, state;
};

static struct pprof_node *node_at(const struct table *tree, uint32_t index)
{
	return table_at(tree, index);
}

const char *pprof_tree_file(const struct view *view, const struct label *label)
{
	return catalog_string(view->catalog, label->file);
}

static void add_values(struct pprof_values *sum, struct pprof_values more)
{
	sum->samples += more.samples;
	sum->period += more.period;
}

/* Steps from a node to a child, which gains the stack. NULL means no memory. */
static struct pprof_node *descend(struct table *tree, const struct pprof_node *from, uint32_t name,
				  const struct view *view, const struct view_stack *stack)
{
	const uint32_t parent = table_index(tree, from), depth = parent ? from->depth + 1 : 0;
	const struct profile_entry *entry = view_entry(view, stack);
	const struct pprof_values values = { entry->samples, entry->period };

	add_values(&node_at(tree, parent)->other, values);

	struct pprof_node *node = table_add(tree, &(struct pprof_node){ parent, name }, NULL);

	if (!node)
		return NULL;
	node->entry = stack->entry;
	node->depth = depth;
	node->weight += stack->weight;
	return node;
}

static bool add_stacks(struct table *tree, const struct view *view)
{
	AUTO(table_deinit) struct table sets = TABLE_OF(struct label_set, state);
	AUTO(view_path_deinit) struct view_path path = { 0 };

	array_for_each(stack, &view->stacks) {
		const struct profile_entry *entry = view_entry(view, stack);
		const struct thread *thread = catalog_thread(view->catalog, entry->thread);
		const struct label_set key = { thread->comm,	  thread_process_name(thread),
					       thread->cgroup,	  thread->host,
					       entry->event_type, entry->state };
		const void *set = table_add(&sets, &key, NULL);

		if (!set || !view_path_trace(&path, view, stack->node))
			return false;

		struct pprof_node *node =
			descend(tree, node_at(tree, 0), table_index(&sets, set), view, stack);

		for (size_t i = path.nodes.count; node && i--;) {
			const uint32_t label = view_node(view, path.nodes.items[i])->label;

			if (view_label(view, label)->kind != LABEL_GROUP)
				node = descend(tree, node, label, view, stack);
		}
		if (!node)
			return false;
		add_values(&node->self, (struct pprof_values){ entry->samples, entry->period });
	}
	return true;
}

struct pruner {
	struct table *tree;
	const struct view *view;
	ARRAY(bool) is_paid; /* by the view's label: its function is in the profile already */
	uint64_t samples, bytes;
};

static size_t text_bytes(const char *text)
{
	AUTO_FREE char *escaped = text_escaped(text, "");

	return TEXT_BYTES + (escaped ? strlen(escaped) : TEXT_ESCAPED_SIZE(strlen(text)));
}

/* What keeping a node adds to the profile, besides samples. */
static size_t name_bytes(const struct pruner *pruner, const struct pprof_node *node)
{
	const struct view *view = pruner->view;
	struct pprof_labels labels;
	size_t bytes = 0;

	if (node->depth) {
		const struct label *label = view_label(view, node->name);

		return pruner->is_paid.items[node->name]
			       ? 0
			       : FUNCTION_BYTES + text_bytes(label->name) +
					 text_bytes(label->library) +
					 text_bytes(pprof_tree_file(view, label));
	}
	pprof_labels_gather(&labels, view, profile_entry(view->profile, node->entry), true);
	for (size_t i = 0; i < labels.count; i++)
		bytes += text_bytes(labels.texts[i]);
	return bytes;
}

/* A sample that ends in the node, or in [other] below it. */
static size_t sample_bytes(const struct pruner *pruner, const struct pprof_node *node)
{
	const uint32_t last_id = pruner->view->labels.count + 1;
	const size_t id_bytes = (32 - __builtin_clz(last_id) + 6) / 7;

	return SAMPLE_BYTES + (MAX_PPROF_LABELS - 2) * LABEL_BYTES + (node->depth + 1) * id_bytes;
}

/* Takes the node out of its parent's [other], if the profile then still fits. */
static void try_to_keep(struct pruner *pruner, struct pprof_node *node, struct pprof_limits limits)
{
	struct pprof_node *parent = node_at(pruner->tree, node->parent);

	if (!parent->is_kept)
		return;

	const size_t added = !!node->self.samples + !!node->other.samples;
	const bool is_last = parent->other.samples == node->self.samples + node->other.samples;
	const uint64_t samples = pruner->samples + added - is_last;
	const uint64_t bytes = pruner->bytes + name_bytes(pruner, node) +
			       added * sample_bytes(pruner, node) -
			       is_last * sample_bytes(pruner, parent);

	if (samples > limits.samples || bytes > limits.bytes)
		return;
	pruner->samples = samples;
	pruner->bytes = bytes;
	if (node->depth)
		pruner->is_paid.items[node->name] = true;
	node->is_kept = true;
	parent->other.samples -= node->self.samples + node->other.samples;
	parent->other.period -= node->self.period + node->other.period;
}

/* Among equals the older comes first, so a parent is always before its children. */
static int heaviest_first(const void *left, const void *right, void *tree)
{
	const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	const uint64_t a_weight = node_at(tree, a)->weight, b_weight = node_at(tree, b)->weight;

	if (a_weight != b_weight)
		return a_weight > b_weight ? -1 : 1;
	return (a > b) - (a < b);
}

bool pprof_tree_build(struct table *tree, const struct view *view, struct pprof_limits limits)
{
	struct pruner pruner = { tree, view, .samples = 1, .bytes = HEADER_BYTES };
	AUTO_ARRAY ARRAY(uint32_t) order = { 0 };

	*tree = TABLE_OF(struct pprof_node, name);
	if (!table_add(tree, &(struct pprof_node){ .name = UINT32_MAX }, NULL) ||
	    !add_stacks(tree, view) || !array_extend(&order, tree->count - 1) ||
	    !array_extend(&pruner.is_paid, view->labels.count))
		return false;
	array_for_each(index, &order)
		*index = index - order.items + 1;
	if (order.count)
		qsort_r(order.items, order.count, sizeof(*order.items), heaviest_first, tree);
	node_at(tree, 0)->is_kept = true;
	array_for_each(index, &order)
		try_to_keep(&pruner, node_at(tree, *index), limits);
	array_deinit(&pruner.is_paid);
	return true;
}
