#include "analysis/period_skew.h"

#include <math.h>

struct sums {
	double samples, period;
};

static void add(struct sums *sums, struct sums more)
{
	sums->samples += more.samples;
	sums->period += more.period;
}

static void offer(struct period_skew *skew, const char *name, struct sums part, struct sums whole)
{
	const struct period_skew offered = { name, 100 * part.samples / whole.samples,
					     100 * part.period / whole.period };

	if (fabs(offered.sample_percent - offered.period_percent) >
	    fabs(skew->sample_percent - skew->period_percent))
		*skew = offered;
}

static bool counts_varying_periods(const struct view *view)
{
	bool varies = false;

	array_for_each(event, &view->events)
		varies |= event->is_shown && event->period_varies;
	return varies && view->unit == WEIGHT_IN_SAMPLES && !view->mixes_events &&
	       view->stacks.count;
}

int period_skew_find(struct period_skew *skew, const struct view *view, struct error *err)
{
	AUTO_ARRAY ARRAY(struct sums) by_node = { 0 };
	AUTO_ARRAY ARRAY(struct sums) by_leaf = { 0 };
	struct sums whole = { 0 };

	*skew = (struct period_skew){ "" };
	if (!counts_varying_periods(view))
		return 0;
	if (!array_extend(&by_node, view->nodes.count) ||
	    !array_extend(&by_leaf, view->labels.count))
		return error_no_memory(err);
	array_for_each(stack, &view->stacks) {
		const struct profile_entry *entry = view_entry(view, stack);
		const struct sums sums = { (double)entry->samples, (double)entry->period };

		add(&whole, sums);
		add(&by_node.items[stack->node], sums);
		add(&by_leaf.items[view_node(view, stack->node)->label], sums);
	}
	for (size_t node = by_node.count; node-- > 1;)
		add(&by_node.items[view_node(view, node)->parent], by_node.items[node]);
	array_for_each(sums, &by_node)
		offer(skew, view_node_label(view, sums - by_node.items)->name, *sums, whole);
	array_for_each(sums, &by_leaf)
		offer(skew, view_label(view, sums - by_leaf.items)->name, *sums, whole);
	return 0;
}
