#include "analysis/breakers.h"

#include "analysis/rankings.h"
#include "unwind/rule_rows.h"
#include "unwind/x86/frame_shape.h"

#define MAX_PROLOGUE_INSTRUCTIONS 48

bool breaker_search_init(struct breaker_search *search, struct comparison *comparison,
			 struct image_store *images)
{
	const struct catalog *catalog = comparison->view->catalog;

	*search = (struct breaker_search){ comparison, images };
	return array_extend(&search->functions, catalog->functions.count) &&
	       array_extend(&search->modules, catalog->modules.count) &&
	       ranking_start(&comparison->breakers, catalog->functions.count) &&
	       ranking_start(&comparison->breaker_modules, catalog->modules.count);
}

void breaker_search_deinit(struct breaker_search *search)
{
	array_deinit(&search->functions);
	array_deinit(&search->modules);
}

static enum frame_habit read_prologue(struct image *image, uint64_t address)
{
	struct frame_shape shape = frame_shape_at_entry();
	struct instruction instruction;

	for (int i = 0; i < MAX_PROLOGUE_INSTRUCTIONS; i++, address = instruction.next) {
		if (!instruction_decode(image, address, &instruction))
			return HABIT_UNKNOWN;

		const struct op op = op_of(&instruction);

		frame_shape_apply(&shape, &op, i);

		const struct rule rule = frame_shape_rule(&shape);

		if (rule_uses_frame_pointer(&rule))
			return HABIT_KEEPS_POINTER;
		if (instruction_is_call(&instruction) || !instruction_falls_through(&instruction))
			break;
	}
	return HABIT_OMITS_POINTER;
}

static enum frame_habit read_habit(const struct breaker_search *search, uint32_t location)
{
	const struct catalog *catalog = search->comparison->view->catalog;
	const struct naming *naming = catalog_naming(catalog, location);
	struct image *image =
		search->images && naming && naming->function_start
			? image_store_find(search->images, catalog,
					   catalog_location(catalog, location)->module)
			: NULL;

	return image && image_is_x86_64(image) ? read_prologue(image, naming->function_start)
					       : HABIT_UNKNOWN;
}

static void charge(struct suspect *suspect, struct rank *rank, size_t stack, uint64_t weight)
{
	rank->total += suspect->last_stack == stack + 1 ? 0 : weight;
	suspect->last_stack = stack + 1;
}

/*
 * A walk also fails in the first and last instructions of a function that keeps a frame pointer,
 * and no rebuild would mend that. So its code has the last word; or else its other samples do.
 */
static void blame(struct breaker_search *search, size_t stack, const struct frame *frame,
		  bool is_proven)
{
	struct comparison *comparison = search->comparison;
	const struct catalog *catalog = comparison->view->catalog;
	const uint64_t weight = comparison->view->stacks.items[stack].weight;
	const uint32_t function = catalog_real_function(catalog, frame->location);
	const uint32_t module = catalog_location(catalog, frame->location)->module;
	struct suspect *suspect = &search->functions.items[function];

	if (!function || frame_is_recovered(catalog, frame))
		return;
	if (suspect->habit == HABIT_NOT_READ)
		suspect->habit = read_habit(search, frame->location);
	if (suspect->habit == HABIT_KEEPS_POINTER ||
	    (suspect->habit == HABIT_UNKNOWN && !is_proven))
		return;
	charge(suspect, &comparison->breakers.ranks.items[function], stack, weight);
	charge(&search->modules.items[module], &comparison->breaker_modules.ranks.items[module],
	       stack, weight);
}

static void blame_frame(struct breaker_search *search, size_t stack,
			const struct user_frames *merged, size_t index)
{
	const struct catalog *catalog = search->comparison->view->catalog;
	const uint32_t caller =
		index + 1 < merged->list.count ? merged->list.items[index + 1]->location : 0;

	/* The frame that a signal interrupted has no return address, whatever its callee keeps. */
	if (caller && catalog_location(catalog, caller)->precision == AT_INSTRUCTION)
		return;
	/* Where the merge does not know the caller either, the walk may have been right. */
	blame(search, stack, merged->list.items[index], caller != 0);
}

void breaker_search_add(struct breaker_search *search, size_t stack,
			const struct user_frames *merged, size_t blameable,
			const struct alignment *walk)
{
	const struct catalog *catalog = search->comparison->view->catalog;

	for (size_t step = 0; step < walk->matches.count; step++) {
		const size_t from = walk->matches.items[step];
		size_t end = from + 1;

		/* The next return address came from the frame of its callee, which kept rbp. */
		if (step + 1 < walk->matches.count) {
			end = walk->matches.items[step + 1] - 1;
			while (end > from && frame_is_recovered(catalog, merged->list.items[end]))
				end--;
			search->functions
				.items[catalog_real_function(catalog,
							     merged->list.items[end]->location)]
				.was_stepped_through = true;
		}
		for (size_t i = from; i < MIN(end, blameable); i++)
			blame_frame(search, stack, merged, i);
	}
}

void breaker_search_finish(struct breaker_search *search)
{
	struct comparison *comparison = search->comparison;
	struct rank *functions = comparison->breakers.ranks.items;
	struct rank *modules = comparison->breaker_modules.ranks.items;

	/* For now, a module's `self` adds up its guilty functions, which may share stacks. */
	for (uint32_t id = 0; id < search->functions.count; id++) {
		const struct suspect *suspect = &search->functions.items[id];

		if (suspect->habit == HABIT_UNKNOWN && suspect->was_stepped_through)
			functions[id].total = 0;
		modules[catalog_function(comparison->view->catalog, id)->module].self +=
			functions[id].total;
	}
	for (uint32_t id = 0; id < search->modules.count; id++)
		modules[id] = (struct rank){ .total = MIN(modules[id].total, modules[id].self) };
	ranking_finish(&comparison->breakers, RANK_BY_TOTAL);
	ranking_finish(&comparison->breaker_modules, RANK_BY_TOTAL);
}
