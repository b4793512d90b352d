#include "analysis/view_builder.h"

#include <string.h>

#include "analysis/event_choice.h"
#include "analysis/expander.h"

/* What a profile entry expands to. */
struct placed_entry {
	uint32_t node; /* 0 until it is placed */
	uint32_t leaf_label;
};

/* A label's weights while they are added up: far more of these fit in the cache than labels. */
struct label_sums {
	uint64_t self, total;
};

struct view_builder {
	struct view view; /* first, so that a view leads to its builder */
	struct expander expander;
	uint32_t profile_resets;
	uint32_t marked_nodes; /* those below it know whether they are outermost */
	/* By label: the last chain of nodes that holds it, or lies below it. */
	ARRAY(uint64_t) chains;
	uint64_t chain_count;
	ARRAY(struct placed_entry) entries;
	ARRAY(struct label_sums) sums;
	ARRAY(bool) wanted_threads, wanted_locations, wanted_stacks;
};

struct view *view_new(void)
{
	struct view_builder *builder = calloc(1, sizeof(*builder));

	if (!builder)
		return NULL;
	expander_init(&builder->expander, &builder->view);
	return &builder->view;
}

void view_free(struct view *view)
{
	struct view_builder *builder = (struct view_builder *)view;

	if (!view)
		return;
	expander_deinit(&builder->expander);
	array_deinit(&builder->chains);
	array_deinit(&builder->entries);
	array_deinit(&builder->sums);
	array_deinit(&builder->wanted_threads);
	array_deinit(&builder->wanted_locations);
	array_deinit(&builder->wanted_stacks);
	array_deinit(&view->node_totals);
	array_deinit(&view->stacks);
	array_deinit(&view->events);
	free(builder);
}

static bool can_reuse(const struct view_builder *builder, const struct catalog *catalog,
		      const struct profile *profile, const struct view_options *options)
{
	const struct expander *expander = &builder->expander;
	struct display_options display = options->display;

	/* A tree can be regrouped. */
	if (!options->has_no_tree)
		display.groups = builder->view.display.groups;
	return !expander->out_of_memory && builder->view.catalog == catalog &&
	       builder->view.profile == profile && builder->profile_resets == profile->resets &&
	       builder->view.has_no_tree == options->has_no_tree &&
	       builder->view.frames == options->filter.frames &&
	       memcmp(&builder->view.display, &display, sizeof(display)) == 0 &&
	       !expander_is_stale(expander);
}

static bool start_afresh(struct view_builder *builder, const struct catalog *catalog,
			 const struct profile *profile, const struct view_options *options)
{
	builder->view.catalog = catalog;
	builder->view.profile = profile;
	builder->view.display = options->display;
	builder->view.frames = options->filter.frames;
	builder->view.has_no_tree = options->has_no_tree;
	builder->profile_resets = profile->resets;
	builder->entries.count = 0;
	builder->marked_nodes = 1;
	return expander_restart(&builder->expander);
}

static bool find_wanted_threads(struct view_builder *builder, const struct filter *filter)
{
	const struct catalog *catalog = builder->view.catalog;

	builder->wanted_threads.count = 0;
	if (!array_extend(&builder->wanted_threads, catalog->threads.count))
		return false;
	for (uint32_t id = 0; id < catalog->threads.count; id++)
		builder->wanted_threads.items[id] = filter_passes_thread(filter, catalog, id);
	return true;
}

/* It looks at the catalog's frames, so that a function that is hidden can still choose stacks. */
static bool find_wanted_stacks(struct view_builder *builder, const struct filter *filter)
{
	const struct catalog *catalog = builder->view.catalog;

	builder->wanted_locations.count = builder->wanted_stacks.count = 0;
	if (!array_extend(&builder->wanted_locations, catalog->locations.count) ||
	    !array_extend(&builder->wanted_stacks, catalog->frames.count))
		return false;

	bool *locations = builder->wanted_locations.items, *stacks = builder->wanted_stacks.items;
	bool marks[SOURCE_COUNT] = { 0 };

	for (int mark = SOURCE_GAP; mark <= SOURCE_TRUNCATED; mark++)
		marks[mark] = pattern_matches(filter->function, frame_mark_name(mark));
	for (uint32_t id = 1; id < catalog->locations.count; id++)
		locations[id] = filter_wants_location(filter, catalog, id);
	for (uint32_t id = 1; id < catalog->frames.count; id++) {
		const struct frame *frame = catalog_frame(catalog, id);

		stacks[id] =
			stacks[frame->caller] || locations[frame->location] || marks[frame->source];
	}
	return true;
}

static bool passes(const struct view_builder *builder, const struct filter *filter,
		   const struct profile_entry *entry)
{
	return entry->samples && builder->wanted_threads.items[entry->thread] &&
	       (!filter->states || filter->states & 1U << entry->state) &&
	       (!filter->function || builder->wanted_stacks.items[entry->stack]);
}

static void forget_nodes(struct view_builder *builder)
{
	expander_forget_nodes(&builder->expander);
	builder->marked_nodes = 1;
}

static uint32_t place_entry(struct view_builder *builder, uint32_t index)
{
	const struct view *view = &builder->view;
	const struct profile_entry *entry = profile_entry(view->profile, index);
	struct placed_entry *placed = &builder->entries.items[index];

	if (placed->node)
		return placed->node;
	if (view->has_no_tree)
		forget_nodes(builder);
	placed->node =
		expander_place(&builder->expander, entry->thread, entry->stack, entry->state);
	if (placed->node == NODE_HIDDEN)
		return NODE_HIDDEN;

	const struct view_node *leaf = view_node(view, placed->node);

	/* Self time is a frame's, and not that of the state below it. */
	if (view->display.states && entry->state != STATE_RUNNING)
		leaf = view_node(view, leaf->parent);
	placed->leaf_label = leaf->label;
	return placed->node;
}

static void count_event(struct view_event *event, const struct profile_entry *entry)
{
	if (!event->samples)
		event->first_period = entry->first_period;
	event->period_varies |= entry->period_varies || entry->first_period != event->first_period;
	event->samples += entry->samples;
	event->period += entry->period;
}

/* Lists the entries that pass, of every event. */
static bool gather_stacks(struct view_builder *builder, const struct filter *filter)
{
	struct view *view = &builder->view;
	const uint32_t count = view->profile->entries.count;

	view->stacks.count = view->events.count = view->freed_event = 0;
	view->is_filtered = view->profile->rejected;
	if (!array_extend(&builder->entries, count) || !array_reserve(&view->stacks, count) ||
	    !array_extend(&view->events, view->catalog->event_types.count) ||
	    !find_wanted_threads(builder, filter) ||
	    (filter->function && !find_wanted_stacks(builder, filter)))
		return false;
	for (uint32_t index = 0; index < count; index++) {
		const struct profile_entry *entry = profile_entry(view->profile, index);
		if (catalog_event_type(view->catalog, entry->event_type)->unit ==
		    UNIT_FREED_BYTES) {
			view->freed_event = entry->event_type;
			continue;
		}

		const bool is_kept = passes(builder, filter, entry);
		const uint32_t node = is_kept ? place_entry(builder, index) : NODE_HIDDEN;

		view->is_filtered |= entry->samples && !is_kept;
		if (node == NODE_HIDDEN)
			continue;
		count_event(&view->events.items[entry->event_type], entry);
		view->stacks.items[view->stacks.count++] = (struct view_stack){ node, index };
	}
	return !builder->expander.out_of_memory;
}

/* Drops the stacks of the events that are not shown. */
static void weigh_stacks(struct view_builder *builder, bool event_was_chosen)
{
	struct view *view = &builder->view;
	struct label_sums *sums = builder->sums.items;
	const bool counts_samples = view->unit == WEIGHT_IN_SAMPLES;
	size_t kept = 0;

	array_for_each(stack, &view->stacks) {
		const struct profile_entry *entry = view_entry(view, stack);
		const unsigned sources = catalog_frame(view->catalog, entry->stack)->sources;
		const bool is_shown = view->events.items[entry->event_type].is_shown;
		const uint64_t period =
			view->weighs_live_bytes ? view_live_bytes(view, entry) : entry->period;
		const uint64_t weight = counts_samples ? entry->samples : period;

		if (is_shown || !event_was_chosen)
			tally_add_many(&view->tally, sources, entry->flags, entry->samples);
		if (!is_shown || (view->weighs_live_bytes && !weight))
			continue;
		view->total += weight;
		view->complete += sources & MARK_SOURCES ? 0 : weight;
		view->by_state[entry->state] += weight;
		if (!view->has_no_tree)
			view->node_totals.items[stack->node] += weight;
		sums[builder->entries.items[stack->entry].leaf_label].self += weight;
		view->stacks.items[kept++] =
			(struct view_stack){ stack->node, stack->entry, weight };
	}
	view->stacks.count = kept;
}

static bool clear_weights(struct view_builder *builder)
{
	struct view *view = &builder->view;

	view->total = view->complete = 0;
	memset(view->by_state, 0, sizeof(view->by_state));
	view->tally = (struct tally){ 0 };
	view->node_totals.count = builder->sums.count = 0;
	return array_extend(&view->node_totals, view->nodes.count) &&
	       array_extend(&builder->sums, view->labels.count);
}

/* New nodes come in chains, so the way to the root is walked once for each chain. */
static bool mark_outermost_nodes(struct view_builder *builder)
{
	const struct view *view = &builder->view;
	struct view_node *nodes = (struct view_node *)view->nodes.entries;
	uint64_t chain = 0;

	if (!array_extend(&builder->chains, view->labels.count))
		return false;

	uint64_t *chains = builder->chains.items;

	for (uint32_t id = builder->marked_nodes; id < view->nodes.count; id++) {
		if (!chain || nodes[id].parent != id - 1) {
			chain = ++builder->chain_count;
			for (uint32_t above = nodes[id].parent; above; above = nodes[above].parent)
				chains[nodes[above].label] = chain;
		}
		nodes[id].is_outermost = chains[nodes[id].label] != chain;
		chains[nodes[id].label] = chain;
	}
	builder->marked_nodes = view->nodes.count;
	return true;
}

static bool regroup(struct view_builder *builder, uint8_t groups)
{
	struct view *view = &builder->view;
	struct expander *expander = &builder->expander;

	view->display.groups = groups;
	if (!mark_outermost_nodes(builder) || !expander_regroup(expander))
		return false;
	builder->marked_nodes = 1; /* so far there are only the groups */
	if (!mark_outermost_nodes(builder))
		return false;
	for (uint32_t index = 0; index < builder->entries.count; index++) {
		const struct profile_entry *entry = profile_entry(view->profile, index);
		struct placed_entry *placed = &builder->entries.items[index];

		/* An empty stack's leaf is its group, so that is placed anew. */
		if (!entry->stack)
			placed->node = 0;
		if (placed->node && placed->node != NODE_HIDDEN)
			placed->node = expander_move(expander, entry->thread, placed->node);
	}
	builder->marked_nodes = view->nodes.count;
	return !expander->out_of_memory;
}

static void sum_towards_root(struct view *view, struct label_sums *sums)
{
	uint64_t *totals = view->node_totals.items;

	for (uint32_t id = view->nodes.count - 1; id; id--) {
		const struct view_node *node = view_node(view, id);

		totals[node->parent] += totals[id];
		sums[node->label].total += node->is_outermost ? totals[id] : 0;
	}
}

bool view_visit(const struct view *view, const struct view_stack *stack, uint32_t *leaf)
{
	struct view_builder *builder = (struct view_builder *)view;
	const struct profile_entry *entry = view_entry(view, stack);

	*leaf = stack->node;
	if (!view->has_no_tree)
		return true;
	forget_nodes(builder);
	*leaf = expander_place(&builder->expander, entry->thread, entry->stack, entry->state);
	return !builder->expander.out_of_memory && mark_outermost_nodes(builder);
}

static bool sum_each_stack(struct view *view, struct label_sums *sums)
{
	array_for_each(stack, &view->stacks) {
		uint32_t id;

		if (!view_visit(view, stack, &id))
			return false;
		for (; id; id = view_node(view, id)->parent)
			if (view_node(view, id)->is_outermost)
				sums[view_node(view, id)->label].total += stack->weight;
	}
	return true;
}

static bool weigh_labels(struct view_builder *builder)
{
	struct view *view = &builder->view;
	struct label_sums *sums = builder->sums.items;

	if (!view->has_no_tree)
		sum_towards_root(view, sums);
	else if (!sum_each_stack(view, sums))
		return false;
	sums[0].total = view->total;

	struct label *labels = (struct label *)view->labels.entries;

	for (size_t id = 0; id < builder->sums.count; id++) {
		labels[id].self = sums[id].self;
		labels[id].total = sums[id].total;
	}
	return true;
}

static void measure_time(struct view *view)
{
	const struct time_span span = view->profile->span;
	const struct run *run = view->profile->run;
	const uint64_t whole = profile_duration(view->profile);
	const uint64_t until = MIN(span.until, whole);

	/* A run that does not know its ends is as long as the samples that were kept. */
	if (!view->profile->filter || run->end_time <= run->start_time) {
		view->skipped_time = 0;
		view->duration = whole;
		return;
	}
	view->skipped_time = MIN(span.from, until);
	view->duration = until - view->skipped_time;
}

int view_update(struct view *view, const struct catalog *catalog, const struct profile *profile,
		const struct view_options *options, struct error *err)
{
	struct view_builder *builder = (struct view_builder *)view;

	if (!can_reuse(builder, catalog, profile, options) &&
	    !start_afresh(builder, catalog, profile, options))
		return error_no_memory(err);
	if (view->display.groups != options->display.groups &&
	    !regroup(builder, options->display.groups))
		return error_no_memory(err);
	if (!expander_catch_up(&builder->expander) || !gather_stacks(builder, &options->filter) ||
	    !mark_outermost_nodes(builder) || !clear_weights(builder))
		return error_no_memory(err);
	choose_events(view, options->filter.event, options->weighing);
	view->weighs_live_bytes = options->weighing == WEIGH_LIVE && view->unit == WEIGHT_IN_BYTES;
	if (options->weighing == WEIGH_LIVE && !view->weighs_live_bytes && view->stacks.count)
		return error_usage(err,
				   "--weight live needs allocations; record them with --memory");
	weigh_stacks(builder, options->filter.event);
	if (!weigh_labels(builder))
		return error_no_memory(err);
	measure_time(view);
	return 0;
}

int view_place(struct view *view, uint32_t thread, uint32_t stack, uint32_t *node,
	       struct error *err)
{
	struct expander *expander = &((struct view_builder *)view)->expander;

	if (!expander_catch_up(expander))
		return error_no_memory(err);
	*node = expander_place(expander, thread, stack, STATE_RUNNING);
	if (*node == NODE_HIDDEN)
		*node = 0;
	if (expander->out_of_memory || !array_extend(&view->node_totals, view->nodes.count))
		return error_no_memory(err);
	return 0;
}
