#include "analysis/findings.h"

#include "base/hash.h"
#include "runtime/script_frame.h"

/* These sort stably, by falling weight. */
#define DEFINE_HEAVIEST_FIRST(type, tie)                                      \
	static int compare_##type##s(const void *left, const void *right)     \
	{                                                                     \
		const struct type *a = left, *b = right;                      \
                                                                              \
		return a->weight != b->weight ? COMPARE(b->weight, a->weight) \
					      : COMPARE(a->tie, b->tie);      \
	}

DEFINE_HEAVIEST_FIRST(stack_finding, node)
DEFINE_HEAVIEST_FIRST(break_finding, module)

static int compare_wakers(const void *left, const void *right)
{
	const struct waker_finding *a = left, *b = right;

	if (a->stack != b->stack)
		return COMPARE(a->stack, b->stack);
	return a->weight != b->weight ? COMPARE(b->weight, a->weight)
				      : COMPARE(a->thread, b->thread);
}

struct path {
	uint64_t hash;
};

struct gatherer {
	struct view *view;
	struct findings *findings;
	struct table stacks, wakers, breaks, paths;
	bool sums_wakers_by_name;
	ARRAY(size_t) last_unnamed, last_missing; /* by module: the last stack counted, plus one */
};

static void gatherer_deinit(struct gatherer *gatherer)
{
	table_deinit(&gatherer->stacks);
	table_deinit(&gatherer->wakers);
	table_deinit(&gatherer->breaks);
	table_deinit(&gatherer->paths);
	array_deinit(&gatherer->last_unnamed);
	array_deinit(&gatherer->last_missing);
}

static int note_waker(struct gatherer *gatherer, const struct view_stack *stack, uint32_t sleeper,
		      struct error *err)
{
	const struct profile_entry *entry = view_entry(gatherer->view, stack);
	const uint32_t comm = catalog_thread(gatherer->view->catalog, entry->waker)->comm;
	struct waker_finding key = { sleeper, gatherer->sums_wakers_by_name ? comm : entry->waker };

	if (entry->waker_stack &&
	    view_place(gatherer->view, entry->waker, entry->waker_stack, &key.node, err))
		return err->code;

	struct waker_finding *waker = table_add(&gatherer->wakers, &key, NULL);

	if (!waker)
		return error_no_memory(err);
	waker->has_namesakes |= waker->samples && waker->thread != entry->waker;
	waker->thread = entry->waker;
	waker->weight += stack->weight;
	waker->samples += entry->samples;
	gatherer->findings->waker_names.ranks.items[comm].total += stack->weight;
	gatherer->findings->has_waker_stacks |= !!key.node;
	return 0;
}

/* A number for the stacks that look alike: their leaf node or, with no tree, their place in
 * `paths`. */
static bool identify_stack(struct gatherer *gatherer, const struct view_stack *stack, uint32_t *id)
{
	const struct view *view = gatherer->view;

	if (!view_visit(view, stack, id))
		return false;
	if (!view->has_no_tree)
		return true;

	const struct path key = { hash_bytes(view->nodes.entries,
					     view->nodes.count * sizeof(struct view_node)) };
	const struct path *path = table_add(&gatherer->paths, &key, NULL);

	*id = path ? table_index(&gatherer->paths, path) : 0;
	return path;
}

static int note_stack(struct gatherer *gatherer, const struct view_stack *stack, struct error *err)
{
	const struct profile_entry *entry = view_entry(gatherer->view, stack);
	struct stack_finding key = { .state = entry->state, .event_type = entry->event_type };
	bool added;
	struct stack_finding *finding = identify_stack(gatherer, stack, &key.node)
						? table_add(&gatherer->stacks, &key, &added)
						: NULL;

	if (!finding)
		return error_no_memory(err);
	finding->entry = stack->entry;
	finding->thread = entry->thread;
	finding->stack = entry->stack;
	finding->weight += stack->weight;
	finding->samples += entry->samples;
	finding->unchecked += entry->flags & SAMPLE_UNCHECKED ? entry->samples : 0;
	finding->is_complete = (added || finding->is_complete) &&
			       catalog_stack_is_complete(gatherer->view->catalog, entry->stack);
	if (entry->precise_location) {
		gatherer->findings->precise_locations.ranks.items[entry->precise_location].total +=
			stack->weight;
		gatherer->findings->has_skid |=
			entry->precise_location !=
			catalog_frame(gatherer->view->catalog, entry->stack)->location;
	}
	return entry->waker && !gatherer->view->has_no_tree
		       ? note_waker(gatherer, stack, table_index(&gatherer->stacks, finding), err)
		       : 0;
}

static bool note_break(struct gatherer *gatherer, size_t index, const struct frame *mark,
		       uint32_t module)
{
	const struct view_stack *stack = &gatherer->view->stacks.items[index];
	const struct break_finding key = { module, mark->source, mark->reason };
	struct break_finding *finding = table_add(&gatherer->breaks, &key, NULL);

	if (finding && finding->last_stack != index + 1) {
		finding->last_stack = index + 1;
		finding->weight += stack->weight;
		finding->samples += view_entry(gatherer->view, stack)->samples;
	}
	return finding;
}

static void count_once(struct rank *rank, size_t *last_stack, size_t index, uint64_t weight,
		       bool is_leaf)
{
	rank->self += is_leaf ? weight : 0;
	rank->total += *last_stack == index + 1 ? 0 : weight;
	*last_stack = index + 1;
}

/* Notes the stack's marks, and its frames that have no name. */
static bool note_frames(struct gatherer *gatherer, size_t index)
{
	const struct view *view = gatherer->view;
	const struct catalog *catalog = view->catalog;
	const struct view_stack *stack = &view->stacks.items[index];
	struct findings *findings = gatherer->findings;
	const struct frame *leaf = catalog_frame(catalog, view_entry(view, stack)->stack);
	uint32_t module = 0;
	bool is_leaf = true;

	for (const struct frame *frame = leaf; frame->depth;
	     frame = catalog_frame(catalog, frame->caller)) {
		if (frame_source_is_mark(frame->source)) {
			if (!note_break(gatherer, index, frame, module))
				return false;
			continue;
		}
		module = catalog_location(catalog, frame->location)->module;
		if (view_hides_frame(view, frame) ||
		    frame_set_hides(view->display.frame_set, catalog, frame, leaf))
			continue;

		const struct naming *naming = catalog_naming(catalog, frame->location);

		if (!naming || naming->quality == NAMED_BY_ADDRESS) {
			if (catalog_module(catalog, module)->kind == MODULE_BY_OFFSET)
				count_once(&findings->missing.ranks.items[module],
					   &gatherer->last_missing.items[module], index,
					   stack->weight, is_leaf);
			count_once(&findings->unnamed.ranks.items[module],
				   &gatherer->last_unnamed.items[module], index, stack->weight,
				   is_leaf);
		}
		if (script_frame_is_approximate(catalog, frame->location))
			findings->approximate.ranks.items[module].total += stack->weight;
		is_leaf = false;
	}
	return true;
}

static bool start_rankings(struct gatherer *gatherer)
{
	const struct catalog *catalog = gatherer->view->catalog;
	struct findings *findings = gatherer->findings;

	return ranking_start(&findings->waker_names, catalog->strings.strings.count) &&
	       ranking_start(&findings->precise_locations, catalog->locations.count) &&
	       ranking_start(&findings->unnamed, catalog->modules.count) &&
	       ranking_start(&findings->missing, catalog->modules.count) &&
	       ranking_start(&findings->approximate, catalog->modules.count) &&
	       array_extend(&gatherer->last_unnamed, catalog->modules.count) &&
	       array_extend(&gatherer->last_missing, catalog->modules.count);
}

/* Hands a table's entries over to an empty array. */
#define move_entries(array, table)                                \
	((array)->items = (void *)take_pointer((table)->entries), \
	 (array)->count = (array)->capacity = (table)->count)

static void put_in_order(struct gatherer *gatherer)
{
	struct findings *findings = gatherer->findings;

	move_entries(&findings->stacks, &gatherer->stacks);
	move_entries(&findings->wakers, &gatherer->wakers);
	move_entries(&findings->breaks, &gatherer->breaks);
	array_sort(&findings->wakers, compare_wakers);
	array_for_each(waker, &findings->wakers) {
		struct stack_finding *stack = &findings->stacks.items[waker->stack];

		if (!stack->waker_count++)
			stack->first_waker = waker - findings->wakers.items;
	}
	array_sort(&findings->stacks, compare_stack_findings);
	array_sort(&findings->breaks, compare_break_findings);
	ranking_finish(&findings->waker_names, RANK_BY_TOTAL);
	ranking_finish(&findings->precise_locations, RANK_BY_TOTAL);
	ranking_finish(&findings->unnamed, RANK_BY_SELF);
	ranking_finish(&findings->missing, RANK_BY_TOTAL);
	ranking_finish(&findings->approximate, RANK_BY_TOTAL);
}

static int place_shown_stacks(struct findings *findings, struct view *view, size_t count,
			      struct error *err)
{
	for (size_t i = 0; i < findings->stacks.count; i++) {
		struct stack_finding *stack = &findings->stacks.items[i];

		stack->node = 0;
		if (i < count && view_place(view, stack->thread, stack->stack, &stack->node, err))
			return err->code;
	}
	return 0;
}

int findings_gather(struct findings *findings, struct view *view, struct findings_options options,
		    struct error *err)
{
	AUTO(gatherer_deinit)
	struct gatherer gatherer = {
		.view = view,
		.findings = findings,
		.sums_wakers_by_name = options.sums_wakers_by_name,
		.stacks = TABLE_OF(struct stack_finding, event_type),
		.wakers = TABLE_OF(struct waker_finding, node),
		.paths = TABLE_OF(struct path, hash),
		.breaks = TABLE_OF(struct break_finding, reason),
	};

	if (!start_rankings(&gatherer) || !activity_measure(&findings->activity, view))
		return error_no_memory(err);
	if (!view->has_no_tree && spans_gather(&findings->spans, view, err))
		return err->code;
	if (!view->has_no_tree && view->by_state[STATE_RUNNING] < view->total &&
	    !findings->spans.groups.count && !waits_gather(&findings->waits, view))
		return error_no_memory(err);
	for (size_t i = 0; i < view->stacks.count; i++) {
		if (note_stack(&gatherer, &view->stacks.items[i], err))
			return err->code;
		if (!note_frames(&gatherer, i))
			return error_no_memory(err);
	}
	put_in_order(&gatherer);
	if (rank_functions(view, options.order, &findings->functions, err) ||
	    rank_libraries(view, &findings->libraries, err))
		return err->code;
	if (view->has_no_tree && place_shown_stacks(findings, view, options.shown_stacks, err))
		return err->code;
	return rank_threads(view, &findings->threads, err);
}

void findings_deinit(struct findings *findings)
{
	activity_deinit(&findings->activity);
	spans_deinit(&findings->spans);
	waits_deinit(&findings->waits);
	ranking_deinit(&findings->functions);
	ranking_deinit(&findings->libraries);
	ranking_deinit(&findings->threads);
	ranking_deinit(&findings->waker_names);
	ranking_deinit(&findings->precise_locations);
	ranking_deinit(&findings->unnamed);
	ranking_deinit(&findings->missing);
	ranking_deinit(&findings->approximate);
	array_deinit(&findings->stacks);
	array_deinit(&findings->wakers);
	array_deinit(&findings->breaks);
}
