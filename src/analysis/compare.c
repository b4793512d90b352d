#include "analysis/compare.h"

#include "analysis/breakers.h"
#include "analysis/rankings.h"
#include "analysis/unwind_flaws.h"
#include "analysis/view_builder.h"
#include "base/text.h"

#define MAX_START_UP_FRAMES 3

struct judge {
	struct comparison *comparison;
	struct view *view;
	struct breaker_search breakers;
	struct flaw_search flaws;
	struct table contrasts;
	struct user_frames merged, lone;
	struct alignment alignment;
	size_t main_index; /* in `merged`; its length if main is not there */
	size_t own_frames; /* how many of them are not start-up code */
	size_t lbr_reach;  /* the first that is older than all that the LBR has */
	bool lbr_goes_on;  /* where the merged stack breaks off */
};

static void judge_deinit(struct judge *judge)
{
	breaker_search_deinit(&judge->breakers);
	flaw_search_deinit(&judge->flaws);
	table_deinit(&judge->contrasts);
	array_deinit(&judge->merged.list);
	array_deinit(&judge->lone.list);
	alignment_deinit(&judge->alignment);
}

void comparison_deinit(struct comparison *comparison)
{
	ranking_deinit(&comparison->breakers);
	ranking_deinit(&comparison->breaker_modules);
	ranking_deinit(&comparison->flawed);
	array_deinit(&comparison->flaws);
	array_deinit(&comparison->contrasts);
	array_for_each(exhibit, &comparison->exhibits)
		for (int method = 0; method < METHOD_COUNT; method++)
			array_deinit(&exhibit->columns[method].cells);
	array_deinit(&comparison->exhibits);
}

/* The entry point, and the C library's frames from there to main or to a thread's routine. */
static size_t count_start_up_frames(const struct catalog *catalog, const struct user_frames *stack)
{
	const size_t count = stack->list.count;
	size_t found = count && stack->list.items[count - 1]->location;

	for (; found && found < MIN(count, MAX_START_UP_FRAMES); found++) {
		const uint32_t location = stack->list.items[count - 1 - found]->location;

		if (!text_starts_with(catalog_module_name(
					      catalog, catalog_location(catalog, location)->module),
				      "libc.so"))
			break;
	}
	return found;
}

/* Start-up code ends nearly every frame-pointer walk, at no loss to anyone. */
static void find_own_frames(struct judge *judge)
{
	const struct catalog *catalog = judge->view->catalog;
	const size_t count = judge->merged.list.count;

	judge->main_index = count;
	for (size_t i = 0; i < count; i++) {
		const uint32_t function =
			catalog_real_function(catalog, judge->merged.list.items[i]->location);

		if (strcmp(catalog_string(catalog, catalog_function(catalog, function)->name),
			   "main") == 0)
			judge->main_index = i;
	}
	if (judge->main_index < count)
		judge->own_frames = judge->main_index + 1;
	else
		judge->own_frames = count - count_start_up_frames(catalog, &judge->merged);
}

static bool align_method(struct judge *judge, const struct profile_entry *entry, int method)
{
	const struct catalog *catalog = judge->view->catalog;

	if (!user_frames_list(&judge->lone, catalog, method_stack(entry, method)) ||
	    !align_stacks(&judge->alignment, catalog, &judge->merged, &judge->lone))
		return false;
	if (method == METHOD_MERGED)
		judge->alignment.verdict = VERDICT_AGREES; /* gaps and all */
	return true;
}

static void score_method(struct judge *judge, const struct view_stack *stack, int method)
{
	const struct alignment *alignment = &judge->alignment;
	struct method_score *score = &judge->comparison->scores[method];
	const uint32_t id = method_stack(view_entry(judge->view, stack), method);

	score->verdicts[alignment->verdict] += stack->weight;
	if (alignment->verdict == VERDICT_AGREES &&
	    catalog_stack_is_complete(judge->view->catalog, id))
		score->complete += stack->weight;
	array_for_each(match, &alignment->matches)
		score->reaches_main += *match == judge->main_index ? stack->weight : 0;
	array_for_each(frame, &judge->lone.list)
		score->depth += (*frame)->location ? (double)stack->weight : 0;
}

static bool disagrees(const struct judge *judge)
{
	const struct alignment *alignment = &judge->alignment;

	if (alignment->verdict == VERDICT_STOPS_SHORT && alignment->matches.count)
		return *array_last(&alignment->matches) + 1 < judge->own_frames;
	return alignment->verdict >= VERDICT_STOPS_SHORT;
}

static void note_lbr_reach(struct judge *judge)
{
	const struct alignment *lbr = &judge->alignment;

	judge->lbr_reach = lbr->matches.count ? *array_last(&lbr->matches) + 1 : 0;
	judge->lbr_goes_on =
		lbr->verdict == VERDICT_UNCONFIRMED || lbr->verdict == VERDICT_FALSE_FRAME;
}

/*
 * The merge credits the LBR with a step that both gave. So one that analysis gave alone is
 * contradicted if the LBR has an older call, or has another in its place.
 */
static void referee_code(struct judge *judge, const struct view_stack *stack)
{
	const struct catalog *catalog = judge->view->catalog;
	const bool is_broken =
		!catalog_stack_is_complete(catalog, view_entry(judge->view, stack)->stack);

	for (size_t i = 0; i < judge->alignment.matches.count; i++) {
		const size_t index = judge->alignment.matches.items[i];
		const struct frame *frame = judge->merged.list.items[index];

		if (judge->lone.list.items[i]->source != SOURCE_CODE ||
		    catalog_location(catalog, frame->location)->precision != AT_CALL)
			continue;
		if (frame->source == SOURCE_LBR)
			judge->comparison->code_agrees += stack->weight;
		else if (index < judge->lbr_reach ||
			 (index == judge->lbr_reach && judge->lbr_goes_on && is_broken))
			judge->comparison->code_contradicts += stack->weight;
	}
}

static int judge_stack(struct judge *judge, size_t index, struct error *err)
{
	struct comparison *comparison = judge->comparison;
	const struct view_stack *stack = &judge->view->stacks.items[index];
	const struct profile_entry *entry = view_entry(judge->view, stack);
	struct contrast key = { .entry = stack->entry };

	if (!user_frames_list(&judge->merged, judge->view->catalog, entry->stack))
		return error_no_memory(err);
	if (comparison->scores[LONE_CFI].is_available &&
	    !flaw_search_add(&judge->flaws, index, &judge->merged))
		return error_no_memory(err);
	find_own_frames(judge);
	for (int method = 0; method < METHOD_COUNT; method++) {
		if (!comparison->scores[method].is_available)
			continue;
		if (!align_method(judge, entry, method))
			return error_no_memory(err);
		if (view_place(judge->view, entry->thread, method_stack(entry, method),
			       &key.nodes[method], err))
			return err->code;
		score_method(judge, stack, method);
		key.verdicts[method] = judge->alignment.verdict;
		key.disagrees |= disagrees(judge);
		if (method == LONE_LBR)
			note_lbr_reach(judge);
		if (method == LONE_CODE && comparison->scores[LONE_LBR].is_available)
			referee_code(judge, stack);
		if (method == LONE_FP)
			breaker_search_add(&judge->breakers, index, &judge->merged,
					   judge->own_frames, &judge->alignment);
	}

	struct contrast *contrast = table_add(&judge->contrasts, &key, NULL);

	if (!contrast)
		return error_no_memory(err);
	key.weight = contrast->weight + stack->weight;
	*contrast = key;
	comparison->samples += entry->samples;
	comparison->weight += stack->weight;
	comparison->with_main += judge->main_index < judge->merged.list.count ? stack->weight : 0;
	return 0;
}

static bool has_lone_stacks(const struct profile_entry *entry)
{
	return entry->lone_stacks[LONE_LBR] || entry->lone_stacks[LONE_FP] ||
	       entry->lone_stacks[LONE_CFI];
}

static void find_methods(struct comparison *comparison)
{
	const struct view *view = comparison->view;
	const struct run *run = view->profile->run;

	array_for_each(stack, &view->stacks)
		for (int method = 0; method < METHOD_COUNT; method++)
			comparison->scores[method].is_available |=
				method_stack(view_entry(view, stack), method) != 0;
	comparison->scores[LONE_LBR].is_available &= !!(run->sources & SOURCE_BIT(SOURCE_LBR));
	comparison->scores[LONE_CFI].is_available &= !!(run->sources & SOURCE_BIT(SOURCE_CFI));
	comparison->scores[LONE_CODE].is_available &= comparison->scores[LONE_CFI].is_available &&
						      (run->sources & SOURCE_BIT(SOURCE_CODE));
}

static int compare_contrasts(const void *left, const void *right)
{
	const struct contrast *a = left, *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->entry, b->entry);
}

static bool add_exhibit(struct judge *judge, const struct contrast *contrast)
{
	struct comparison *comparison = judge->comparison;
	const struct profile_entry *entry = profile_entry(judge->view->profile, contrast->entry);

	if (!array_push(&comparison->exhibits, (struct exhibit){ contrast }) ||
	    !user_frames_list(&judge->merged, judge->view->catalog, entry->stack))
		return false;

	struct column *columns = array_last(&comparison->exhibits)->columns;

	for (int method = 0; method < LONE_METHOD_COUNT; method++) {
		if (!comparison->scores[method].is_available)
			continue;
		if (!align_method(judge, entry, method))
			return false;
		columns[method] = judge->alignment.column;
		judge->alignment.column = (struct column){ 0 };
	}
	array_for_each(frame, &judge->merged.list)
		if (!array_push(
			    &columns[METHOD_MERGED].cells,
			    (struct cell){ (*frame)->location ? CELL_TRUE : CELL_MARK, *frame }))
			return false;
	return true;
}

static bool list_contrasts(struct judge *judge, size_t exhibit_count)
{
	struct comparison *comparison = judge->comparison;

	table_for_each(const struct contrast, contrast, &judge->contrasts)
		if (!array_push(&comparison->contrasts, *contrast))
			return false;
	array_sort(&comparison->contrasts, compare_contrasts);
	array_for_each(contrast, &comparison->contrasts)
		if (contrast->disagrees && comparison->exhibits.count < exhibit_count &&
		    !add_exhibit(judge, contrast))
			return false;
	return true;
}

int comparison_build(struct comparison *comparison, struct view *view, struct image_store *images,
		     size_t exhibit_count, struct error *err)
{
	AUTO(judge_deinit)
	struct judge judge = { comparison, view, .contrasts = TABLE_OF(struct contrast, verdicts) };

	comparison->view = view;
	find_methods(comparison);
	if (!breaker_search_init(&judge.breakers, comparison, images) ||
	    !flaw_search_init(&judge.flaws, comparison, images))
		return error_no_memory(err);
	for (size_t i = 0; i < view->stacks.count; i++)
		if (has_lone_stacks(view_entry(view, &view->stacks.items[i])) &&
		    judge_stack(&judge, i, err))
			return err->code;
	breaker_search_finish(&judge.breakers);
	ranking_finish(&comparison->flawed, RANK_BY_TOTAL);
	return list_contrasts(&judge, exhibit_count) ? 0 : error_no_memory(err);
}
