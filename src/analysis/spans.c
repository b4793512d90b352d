#include "analysis/spans.h"

#include "base/clock.h"

/* A thread that sleeps again this soon after a timeout is still in the same wait. */
#define LONGEST_RETRY NS_PER_MS

/* A thread's last wait, while no holder has ended it. */
struct open_wait {
	uint32_t thread;

	uint32_t node;
	size_t span;
	uint64_t end; /* 0 once it is closed */
};

struct gatherer {
	struct view *view;
	struct spans *spans;
	uint32_t *stack_of_entry; /* plus one; 0 if the entry is not shown */
	ARRAY(struct span) all;
	struct table parties, open_waits;
};

static void gatherer_deinit(struct gatherer *gatherer)
{
	free(gatherer->stack_of_entry);
	array_deinit(&gatherer->all);
	table_deinit(&gatherer->parties);
	table_deinit(&gatherer->open_waits);
}

/* A string: the lock's name, which is its stack's leaf, or else the probe's. */
static uint32_t group_of(const struct gatherer *gatherer, const struct profile_entry *entry)
{
	const struct catalog *catalog = gatherer->view->catalog;
	const uint32_t leaf = catalog_frame(catalog, entry->stack)->location;

	return gatherer->spans->are_locks
		       ? catalog_function(catalog, catalog_real_function(catalog, leaf))->name
		       : catalog_event_type(catalog, entry->event_type)->name;
}

static bool add_party(struct gatherer *gatherer, struct span_party key, uint64_t time)
{
	struct span_party *party = table_add(&gatherer->parties, &key, NULL);

	if (party)
		party->total += time;
	return party;
}

static int add_parties(struct gatherer *gatherer, const struct view_stack *stack, struct error *err)
{
	const struct profile_entry *entry = view_entry(gatherer->view, stack);
	struct span_party holder = { group_of(gatherer, entry), .is_holder = true };

	if (entry->waker_stack &&
	    view_place(gatherer->view, entry->waker, entry->waker_stack, &holder.node, err) < 0)
		return err->code;
	if (!add_party(gatherer, (struct span_party){ holder.group, false, stack->node },
		       entry->period) ||
	    (holder.node && !add_party(gatherer, holder, entry->period)))
		return error_no_memory(err);
	return 0;
}

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return COMPARE(a->group, b->group) ?: COMPARE(b->duration, a->duration) ?: COMPARE(a->time, b->time);
}

static int compare_parties(const void *left, const void *right)
{
	const struct span_party *a = left, *b = right;

	return COMPARE(a->group, b->group) ?: COMPARE(a->is_holder, b->is_holder) ?: COMPARE(b->total, a->total) ?: COMPARE(a->node, b->node);
}

static int compare_groups(const void *left, const void *right)
{
	const struct span_group *a = left, *b = right;

	return COMPARE(b->total, a->total) ?: strcmp(a->name, b->name);
}

/* The spans are those of one group, longest first. */
static struct span_group summarize(const struct catalog *catalog, const struct span *spans,
				   size_t count)
{
	struct span_group group = { catalog_string(catalog, spans->group),
				    spans->group,
				    count,
				    .median = spans[count / 2].duration,
				    .percentile_99 = spans[count / 100].duration,
				    .longest = spans->duration };

	memcpy(group.slowest, spans, MIN(count, SLOWEST_SPANS) * sizeof(*spans));
	for (size_t i = 0; i < count; i++) {
		group.total += spans[i].duration;
		group.buckets[63 - __builtin_clzll(spans[i].duration | 1)]++;
	}
	return group;
}

/* One wait comes as several sleeps if it polls, as the JVM's do, or outlasts a rotated file. */
static bool add_wait(struct gatherer *gatherer, const struct profile_entry *entry,
		     struct span sleep)
{
	const uint32_t node = gatherer->view->stacks.items[sleep.stack].node;
	const bool is_released = catalog_thread(gatherer->view->catalog, entry->waker)->tid;
	struct open_wait *wait = table_add(&gatherer->open_waits, &entry->thread, NULL);

	if (!wait)
		return false;
	if (wait->end && wait->node == node &&
	    gatherer->all.items[wait->span].group == sleep.group &&
	    sleep.time - wait->end < LONGEST_RETRY)
		gatherer->all.items[wait->span].duration += sleep.duration;
	else if (array_push(&gatherer->all, sleep))
		wait->span = gatherer->all.count - 1;
	else
		return false;
	wait->node = node;
	wait->end = is_released ? 0 : sleep.time + sleep.duration;
	return true;
}

static bool list_spans(struct gatherer *gatherer)
{
	const struct profile *profile = gatherer->view->profile;

	array_for_each(moment, &profile->moments) {
		const struct profile_entry *entry = profile_entry(profile, moment->entry);
		const uint32_t stack = gatherer->stack_of_entry[moment->entry];
		const struct span span = { group_of(gatherer, entry), stack - 1, moment->time,
					   moment->period };

		if (stack && !(gatherer->spans->are_locks ? add_wait(gatherer, entry, span)
							  : array_push(&gatherer->all, span)))
			return false;
	}
	table_for_each(const struct span_party, party, &gatherer->parties)
		if (!array_push(&gatherer->spans->parties, *party))
			return false;
	array_sort(&gatherer->all, compare_spans);
	array_sort(&gatherer->spans->parties, compare_parties);
	return true;
}

static bool list_groups(const struct gatherer *gatherer)
{
	struct spans *spans = gatherer->spans;
	const struct span *all = gatherer->all.items;
	size_t party = 0;

	for (size_t first = 0, end = 0; first < gatherer->all.count; first = end) {
		while (end < gatherer->all.count && all[end].group == all[first].group)
			end++;

		struct span_group group =
			summarize(gatherer->view->catalog, all + first, end - first);

		for (group.first_party = party;
		     party < spans->parties.count && spans->parties.items[party].group == group.id;
		     party++)
			group.party_count++;
		if (!array_push(&spans->groups, group))
			return false;
	}
	array_sort(&spans->groups, compare_groups);
	return true;
}

int spans_gather(struct spans *spans, struct view *view, struct error *err)
{
	spans->are_locks = catalog_has_unit(view->catalog, UNIT_LOCK_TIME);
	if (!spans->are_locks && !catalog_has_unit(view->catalog, UNIT_CALL_TIME))
		return 0;

	AUTO(gatherer_deinit)
	struct gatherer gatherer = { view, spans,
				     calloc(view->profile->entries.count + 1, sizeof(uint32_t)),
				     .parties = TABLE_OF(struct span_party, node),
				     .open_waits = TABLE_OF(struct open_wait, thread) };

	if (!gatherer.stack_of_entry)
		return error_no_memory(err);
	array_for_each(stack, &view->stacks) {
		if (!(view_entry(view, stack)->flags & SAMPLE_IS_SPAN))
			continue;
		gatherer.stack_of_entry[stack->entry] = stack - view->stacks.items + 1;
		if (spans->are_locks && add_parties(&gatherer, stack, err) < 0)
			return err->code;
	}
	return list_spans(&gatherer) && list_groups(&gatherer) ? 0 : error_no_memory(err);
}
