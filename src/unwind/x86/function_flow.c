#include "unwind/x86/function_flow.h"

#include "unwind/x86/tracer.h"

/* Ops that may be run for each one that is listed. Compiled code needs two or three. */
#define WORK_PER_OP 32
#define MIN_WORK 4096
#define MAX_RETRIES 8

bool function_flow_init(struct function_flow *flow, struct listing *listing,
			const struct rule_table *outside)
{
	*flow = (struct function_flow){ listing,
					outside,
					calloc(listing->ops.count + 1, sizeof(struct flow_point)),
					.rules = TABLE_OF(struct rule, saved_rbx),
					.work_left = MIN_WORK + WORK_PER_OP * listing->ops.count,
					.kept_shape_count = 1 };
	return flow->points && array_extend(&flow->shapes, 1) &&
	       table_add(&flow->rules, &(struct rule){ .kind = RULE_NONE }, NULL);
}

void function_flow_deinit(struct function_flow *flow)
{
	free(flow->points);
	array_deinit(&flow->shapes);
	table_deinit(&flow->rules);
	array_deinit(&flow->touched);
	array_deinit(&flow->pending);
}

/*
 * A call that never returns may lead straight on into the next function, whose frame then has the
 * caller's on top. Returns whether some call fits that, and is in doubt from now on.
 */
static bool blame_call(struct function_flow *flow, const struct trace *trace)
{
	uint32_t blamed = NO_OP;

	if (trace->surplus <= 0)
		return false;
	array_for_each(index, &flow->touched) {
		const struct op *op = &flow->listing->ops.items[*index];

		if (op->kind == OP_CALL && op_goes_on(op) && !(op->marks & MARK_MAY_NOT_RETURN) &&
		    flow->points[*index].height == ENTRY_HEIGHT + trace->surplus &&
		    *index < trace->fault && (blamed == NO_OP || *index > blamed))
			blamed = *index;
	}
	if (blamed != NO_OP)
		flow->listing->ops.items[blamed].marks |= MARK_MAY_NOT_RETURN;
	return blamed != NO_OP;
}

struct trace function_flow_trace(struct function_flow *flow, const struct assumption *assumption)
{
	const bool is_function = assumption->start == assumption->function &&
				 (flow->listing->ops.items[assumption->start].marks &
				  (MARKS_OF_FUNCTIONS | MARK_SET_APART));
	struct trace trace = tracer_run(flow, assumption, TRACE_USUAL);

	for (int i = 0; is_function && i < MAX_RETRIES && blame_call(flow, &trace); i++) {
		function_flow_undo(flow);
		trace = tracer_run(flow, assumption, TRACE_USUAL);
	}
	/* A table may have been misread. */
	if (trace.has_cases && (trace.is_refuted || trace.has_disagreement || trace.has_strayed)) {
		function_flow_undo(flow);
		trace = tracer_run(flow, assumption, TRACE_WITHOUT_CASES);
	}
	/* No compiler writes such code, so none of its calls gets the benefit of the doubt. */
	if (trace.has_disagreement && !trace.is_refuted) {
		function_flow_undo(flow);
		trace = tracer_run(flow, assumption, TRACE_ALL_CALLS_RETURN);
	}
	return trace;
}

struct trace function_flow_trace_frame(struct function_flow *flow, uint32_t prologue)
{
	return tracer_run(flow, &(struct assumption){ prologue, prologue, frame_shape_at_entry() },
			  TRACE_WITHIN_FRAME);
}

void function_flow_keep(struct function_flow *flow)
{
	array_for_each(index, &flow->touched)
		flow->points[*index].state = POINT_KEPT;
	flow->touched.count = 0;
	flow->kept_shape_count = flow->shapes.count;
}

void function_flow_undo(struct function_flow *flow)
{
	array_for_each(index, &flow->touched)
		flow->points[*index] = (struct flow_point){ 0 };
	flow->touched.count = 0;
	flow->shapes.count = flow->kept_shape_count;
}

void function_flow_retract(struct function_flow *flow, uint32_t index)
{
	flow->out_of_memory |= !array_push(&flow->pending, index);
	while (flow->pending.count) {
		const uint32_t at = flow->pending.items[--flow->pending.count];
		const struct op *op = &flow->listing->ops.items[at];

		if (!flow->points[at].rule || (op->marks & MARK_CALLED))
			continue;
		flow->points[at].rule = 0;
		if (op_jumps(op) && op->target != NO_OP)
			flow->out_of_memory |= !array_push(&flow->pending, op->target);
		if (op_goes_on(op) && !(op->marks & MARK_LAST))
			flow->out_of_memory |= !array_push(&flow->pending, at + 1);
	}
}
