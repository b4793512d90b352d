#include "analysis/period_skew.h"

#include <math.h>

#include "analysis/view_builder.h"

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
	AUTO_ARRAY ARRAY(struct sums) selves = { 0 }; /* by label */
	AUTO_ARRAY ARRAY(struct sums) totals = { 0 };
	struct sums whole = { 0 };

	*skew = (struct period_skew){ "" };
	if (!counts_varying_periods(view))
		return 0;
	if (!array_extend(&selves, view->labels.count) ||
	    !array_extend(&totals, view->labels.count))
		return error_no_memory(err);
	array_for_each(stack, &view->stacks) {
		const struct profile_entry *entry = view_entry(view, stack);
		const struct sums sums = { (double)entry->samples, (double)entry->period };
		uint32_t id;

		if (!view_visit(view, stack, &id))
			return error_no_memory(err);
		add(&whole, sums);
		add(&selves.items[view_node(view, id)->label], sums);
		for (; id; id = view_node(view, id)->parent)
			if (view_node(view, id)->is_outermost)
				add(&totals.items[view_node(view, id)->label], sums);
	}
	for (uint32_t id = 1; id < view->labels.count; id++) {
		offer(skew, view_label(view, id)->name, totals.items[id], whole);
		offer(skew, view_label(view, id)->name, selves.items[id], whole);
	}
	return 0;
}
