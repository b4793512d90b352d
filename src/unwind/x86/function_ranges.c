#include "unwind/x86/function_ranges.h"

#include "base/scope.h"

/* Ops in a row that the survey gave to one function. */
struct run {
	uint32_t first, last;
	uint32_t furthest; /* the last op that any of them jumps to, short of a function's start */
	bool has_frameless_switch;
};

struct splitter {
	const struct survey *survey;
	const struct op *ops;
	const struct flow_point *points;
	ARRAY(struct run) runs;
};

static bool is_code(const struct splitter *splitter, uint32_t index)
{
	return splitter->points[index].state == POINT_KEPT;
}

static bool is_named_start(const struct splitter *splitter, uint32_t index)
{
	return (splitter->ops[index].marks & MARKS_OF_FUNCTIONS) &&
	       splitter->points[index].height == ENTRY_HEIGHT;
}

static bool has_empty_frame(const struct splitter *splitter, uint32_t index)
{
	return splitter->points[index].height == ENTRY_HEIGHT;
}

/* A tail call goes to a function's start by a plain jump. Any other jump stays in its function. */
static bool stays_inside(const struct splitter *splitter, uint32_t index)
{
	const struct op *op = &splitter->ops[index];

	return op_jumps(op) && op->target != NO_OP && !is_named_start(splitter, op->target) &&
	       !(op->kind == OP_JUMP && splitter->points[op->target].function == op->target);
}

static bool find_runs(struct splitter *splitter)
{
	const struct flow_point *points = splitter->points;
	struct run *run = NULL;

	for (uint32_t i = 0; i < splitter->survey->flow.listing->ops.count; i++) {
		if (is_code(splitter, i)) {
			if (!run || is_named_start(splitter, i) ||
			    points[i].function != points[run->last].function) {
				if (!array_push(&splitter->runs, (struct run){ i }))
					return false;
				run = array_last(&splitter->runs);
				run->has_frameless_switch = survey_function_of(splitter->survey, i)
								    ->has_frameless_switch;
			}
			run->last = i;
		}
		if (splitter->ops[i].marks & MARK_LAST)
			run = NULL;
	}
	return true;
}

static bool are_neighbours(const struct splitter *splitter, const struct run *a,
			   const struct run *b)
{
	for (uint32_t i = a->last; i < b->first; i++)
		if (splitter->ops[i].marks & MARK_LAST)
			return false;
	return true;
}

/* The last op before `limit` that the run jumps to within its function, or 0. */
static uint32_t find_reach(const struct splitter *splitter, const struct run *run, uint32_t limit)
{
	uint32_t reach = 0;

	for (uint32_t i = run->first; i <= run->last; i++)
		if (is_code(splitter, i) && stays_inside(splitter, i) &&
		    splitter->ops[i].target < limit)
			reach = MAX(reach, splitter->ops[i].target);
	return reach;
}

static bool jumps_back_into(const struct splitter *splitter, const struct run *run, uint32_t first)
{
	for (uint32_t i = run->first; i <= run->last; i++)
		if (is_code(splitter, i) && stays_inside(splitter, i) &&
		    splitter->ops[i].target > first && splitter->ops[i].target < run->first)
			return true;
	return false;
}

/* With the frame empty, a block looks just like a function. The jumps around it tell which it is.
 */
static bool continues(const struct splitter *splitter, const struct run *part,
		      const struct run *run)
{
	const struct op *first = &splitter->ops[run->first], *last = &splitter->ops[part->last];

	if (is_named_start(splitter, run->first) || !are_neighbours(splitter, part, run))
		return false;
	if (run->first <= part->furthest || (op_goes_on(last) && last->kind != OP_CALL) ||
	    jumps_back_into(splitter, run, part->first))
		return true;
	return part->has_frameless_switch && has_empty_frame(splitter, run->first) &&
	       !(first->marks & MARK_POINTED_AT) && first->address % FUNCTION_ALIGNMENT != 0;
}

/* The first op after the run at which a named function starts. */
static uint32_t find_limit(const struct splitter *splitter, const struct run *run)
{
	const struct run *end = splitter->runs.items + splitter->runs.count;

	while (++run < end)
		if (is_named_start(splitter, run->first))
			return run->first;
	return NO_OP;
}

bool function_ranges_find(const struct survey *survey, range_list *parts)
{
	struct splitter splitter = { survey, survey->flow.listing->ops.items, survey->flow.points };
	struct run part = { 0 };
	uint32_t limit = 0;
	bool is_whole = find_runs(&splitter);

	array_for_each(run, &splitter.runs) {
		if (run == splitter.runs.items || !continues(&splitter, &part, run)) {
			part = *run;
			is_whole = is_whole &&
				   array_push(parts, (struct address_range){
							     splitter.ops[run->first].address });
		}
		if (!is_whole)
			break;
		if (limit <= run->first)
			limit = find_limit(&splitter, run);
		part.last = run->last;
		/* A cold part lies far from its function, with others between them. */
		part.furthest = MAX(part.furthest, find_reach(&splitter, run, limit));
		part.has_frameless_switch |= run->has_frameless_switch;
		array_last(parts)->end = op_end(&splitter.ops[run->last]);
	}
	array_deinit(&splitter.runs);
	return is_whole;
}
