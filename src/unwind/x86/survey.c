#include "unwind/x86/survey.h"

#include "unwind/x86/orphans.h"
#include "unwind/x86/trial.h"

#define MAX_TRACE_PREAMBLE 256

static void survey_known_function(struct survey *survey, uint32_t start)
{
	const bool is_called = op_at(survey, start)->marks & MARK_CALLED;
	const struct trace trace = is_called ? trial_as_sure_function(survey, start)
					     : trial_as_function(survey, start);
	const bool fits = !trace.has_misaligned_call && !survey->flow.listing->is_generated;

	trial_settle(survey, !trace.is_refuted && (is_called || trace.is_confirmed || fits));
}

static void survey_known_functions(struct survey *survey, uint32_t mark)
{
	for (uint32_t i = 0; i < survey->flow.listing->ops.count; i++)
		if ((op_at(survey, i)->marks & mark) &&
		    survey->flow.points[i].state == POINT_UNREACHED)
			survey_known_function(survey, i);
}

/* However odd the rest of a function is, its frame pointer holds from its prologue on. */
static void survey_frames(struct survey *survey)
{
	for (uint32_t i = 0; i < survey->flow.listing->ops.count && survey->flow.work_left; i++)
		if (survey->flow.points[i].state == POINT_UNREACHED &&
		    op_starts_frame(op_at(survey, i)) &&
		    (!i || op_at(survey, i - 1)->kind != OP_PUSH))
			trial_settle(survey,
				     !function_flow_trace_frame(&survey->flow, i).is_refuted);
}

bool survey_init(struct survey *survey, struct listing *listing, const struct rule_table *outside)
{
	survey->functions = TABLE_OF(struct surveyed_function, start);
	if (!function_flow_init(&survey->flow, listing, outside))
		return false;
	survey_known_functions(survey, MARK_CALLED);
	survey_known_functions(survey, MARK_SYMBOL);
	orphans_adopt(survey);
	if (!listing->is_generated)
		survey_frames(survey);
	return !survey->flow.out_of_memory && !listing->out_of_memory;
}

/* A side trace is branched to, at or shortly before its head, and inherits its parent's frame. */
static bool may_start_root_trace(const struct survey *survey, uint32_t index)
{
	const struct op *head = op_at(survey, index);

	if (survey->flow.points[index].state != POINT_UNREACHED || !(head->marks & MARK_POINTED_AT))
		return false;
	for (const struct op *op = head; head->address - op->address < MAX_TRACE_PREAMBLE; op--) {
		if (op->marks & (MARK_BRANCHED_TO | MARK_OVERLAPPED))
			return false;
		if (op == op_at(survey, 0) || (!op_goes_on(op - 1) && op[-1].kind != OP_INVALID))
			break;
	}
	return true;
}

/* New traces are put below old ones, so one that goes on from another is reached before it is seen.
 */
bool survey_init_traces(struct survey *survey, struct listing *listing,
			const struct rule_table *outside, const struct rule *frame)
{
	struct assumption assumption;

	survey->functions = TABLE_OF(struct surveyed_function, start);
	if (!function_flow_init(&survey->flow, listing, outside) ||
	    !frame_shape_of_rule(frame, &assumption.shape))
		return false;
	for (uint32_t i = listing->ops.count; i-- > 0;) {
		if (!may_start_root_trace(survey, i))
			continue;
		assumption.start = assumption.function = i;

		const struct trace trace = function_flow_trace(&survey->flow, &assumption);

		trial_settle(survey, trial_fits_calls(&trace));
	}
	return !survey->flow.out_of_memory && !listing->out_of_memory;
}

void survey_deinit(struct survey *survey)
{
	function_flow_deinit(&survey->flow);
	table_deinit(&survey->functions);
}

struct rule survey_rule(const struct survey *survey, uint32_t index)
{
	struct rule rule = *function_flow_rule(&survey->flow, index);
	const struct op *op = op_at(survey, index);

	if (rule.kind == RULE_NONE || (op->marks & MARK_OVERLAPPED))
		return (struct rule){ .kind = RULE_NONE };
	if (survey_function_of(survey, index)->keeps_frame_pointer)
		rule.flags |= RULE_KEEPS_FP;
	return rule;
}
