#include "unwind/x86/trial.h"

#include "unwind/rule_rows.h"

/* Compilers probe the stack for a frame that is larger than this. */
#define PROBED_SIZE 2048
#define MAX_RETRACTIONS 8

const struct surveyed_function *survey_function_of(const struct survey *survey, uint32_t index)
{
	return table_find(&survey->functions, &survey->flow.points[index].function);
}

static void note_switch(const struct survey *survey, struct surveyed_function *function,
			uint32_t index)
{
	const struct flow_point *points = survey->flow.points;

	if (points[index].height == ENTRY_HEIGHT)
		function->has_frameless_switch |=
			!(op_at(survey, index)->marks & (MARK_BY_POINTER | MARK_SWITCH));
	else if (function->switch_op != NO_OP &&
		 points[function->switch_op].rule != points[index].rule)
		function->has_unlike_switches = true;
	else if (function->switch_op == NO_OP || !(op_at(survey, index)->marks & MARK_SWITCH))
		function->switch_op = index;
}

static int count_saved(const struct survey *survey, uint32_t index)
{
	const struct frame_shape *shape =
		&survey->flow.shapes.items[survey->flow.points[index].shape];

	return !!shape->rbp_slot.base + !!shape->rbx_slot.base;
}

/*
 * A quick way out may make a call before registers are saved, and arguments on the stack add to a
 * frame. So the body's frame is the smallest of those that have saved the most.
 */
static void note_call(const struct survey *survey, struct surveyed_function *function,
		      uint32_t index)
{
	const struct flow_point *points = survey->flow.points;
	const uint32_t height = points[index].height, body = function->body_op;
	const struct op *call = op_at(survey, index);
	const bool is_stack_probe = !(call->marks & MARK_LAST) && call[1].kind == OP_SUM &&
				    call[1].reg == DWARF_RSP && call[1].amount < -PROBED_SIZE;

	if (height % 16 != 0 || !points[index].rule || is_stack_probe)
		return;

	const int gain = body == NO_OP ? 1 : count_saved(survey, index) - count_saved(survey, body);

	if (gain > 0 || (!gain && height < (uint32_t)points[body].height))
		function->body_op = index;
}

static void keep(struct survey *survey)
{
	struct function_flow *flow = &survey->flow;
	struct surveyed_function *function = NULL;

	array_for_each(index, &flow->touched) {
		const struct op *op = op_at(survey, *index);
		bool is_new = false;

		if (!function || function->start != flow->points[*index].function)
			function = table_add(&survey->functions, &flow->points[*index].function,
					     &is_new);
		if (!function) {
			flow->out_of_memory = true;
			function_flow_undo(flow);
			return;
		}
		if (is_new)
			function->switch_op = function->body_op = NO_OP;
		function->keeps_frame_pointer |=
			rule_uses_frame_pointer(function_flow_rule(flow, *index));
		if (op->kind == OP_CALL)
			note_call(survey, function, *index);
		else if (op->kind == OP_JUMP && !(op->marks & MARK_DIRECT))
			note_switch(survey, function, *index);
	}
	function_flow_keep(flow);
}

bool trial_settle(struct survey *survey, bool is_good)
{
	if (is_good)
		keep(survey);
	else
		function_flow_undo(&survey->flow);
	return is_good;
}

struct trace trial_as_function(struct survey *survey, uint32_t start)
{
	return function_flow_trace(&survey->flow,
				   &(struct assumption){ start, start, frame_shape_at_entry() });
}

bool trial_fits_calls(const struct trace *trace)
{
	return !trace->is_refuted && !trace->has_strayed && !trace->has_disagreement &&
	       !trace->has_misaligned_call;
}

bool trial_is_proven(const struct trace *trace)
{
	return trace->is_confirmed && !trace->is_refuted && !trace->has_disagreement &&
	       !trace->has_strayed && !trace->breaks_abi;
}

struct trace trial_as_sure_function(struct survey *survey, uint32_t start)
{
	struct trace trace = trial_as_function(survey, start);

	for (int i = 0; trace.clash != NO_OP && i < MAX_RETRACTIONS; i++) {
		function_flow_undo(&survey->flow);
		function_flow_retract(&survey->flow, trace.clash);
		trace = trial_as_function(survey, start);
	}
	return trace;
}
