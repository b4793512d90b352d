#include "unwind/x86/tracer.h"

#define NEAR_JUMP 4096

struct tracer {
	struct function_flow *flow;
	struct trace trace;
	uint32_t start;
	enum tracer_mode mode;
	bool has_had_frame;
};

/* One way through the code, about to leave the op `at`. */
struct path {
	uint32_t at, function;
	struct frame_shape shape;
};

static void refute(struct tracer *tracer, const struct path *path, int32_t true_height)
{
	const int32_t height = frame_shape_height(&path->shape);

	if (tracer->trace.is_refuted)
		return;
	tracer->trace.is_refuted = true;
	tracer->trace.fault = path->at;
	if (height != HEIGHT_UNKNOWN && true_height != HEIGHT_UNKNOWN)
		tracer->trace.surplus = height - true_height;
}

/* At a return or a tail call. */
static void leave_function(struct tracer *tracer, const struct path *path)
{
	const int32_t height = frame_shape_height(&path->shape);

	tracer->trace.loses_rbp |= path->shape.registers[DWARF_RBP].base != BASE_CALLERS_RBP;
	if (height == HEIGHT_UNKNOWN)
		tracer->trace.has_strayed = true;
	else if (height != ENTRY_HEIGHT)
		refute(tracer, path, ENTRY_HEIGHT);
	else if (!path->shape.has_popped_return)
		tracer->trace.is_confirmed = true;
}

/* At a jump to code of which nothing is known. A frame that is gone just then was the right size.
 */
static void leave_blindly(struct tracer *tracer, const struct path *path)
{
	tracer->trace.jumps_away = true;
	tracer->trace.is_confirmed |= tracer->has_had_frame && !path->shape.has_popped_return &&
				      frame_shape_height(&path->shape) == ENTRY_HEIGHT;
}

static void leave_listing(struct tracer *tracer, const struct path *path, uint64_t address)
{
	const struct rule rule = rule_table_find(tracer->flow->outside, address);

	if (!rule_is_stated(&rule) || path->shape.has_popped_return)
		leave_blindly(tracer, path);
	else if (rule.kind == RULE_PLT ||
		 (rule.kind == RULE_OFFSET && rule.base_register == DWARF_RSP &&
		  rule.offset == ENTRY_HEIGHT))
		leave_function(tracer, path);
	else
		tracer->trace.is_confirmed |= frame_shape_bears_out(&path->shape, &rule);
}

static void join_kept(struct tracer *tracer, const struct path *path, uint32_t index)
{
	const struct rule *rule = function_flow_rule(tracer->flow, index);

	if (rule->kind == RULE_NONE || path->shape.has_popped_return)
		return;
	if (frame_shape_bears_out(&path->shape, rule)) {
		tracer->trace.is_confirmed = true;
	} else if (!tracer->trace.is_refuted) {
		refute(tracer, path, tracer->flow->points[index].height);
		tracer->trace.clash = index;
	}
}

static bool put_on_trial(struct function_flow *flow, uint32_t index, uint32_t function)
{
	struct flow_point *point = &flow->points[index];

	if (point->state == POINT_UNREACHED) {
		if (!array_push(&flow->touched, index))
			return !(flow->out_of_memory = true);
		*point = (struct flow_point){ .function = function, .state = POINT_ON_TRIAL };
	}
	return true;
}

static bool set_shape(struct function_flow *flow, uint32_t index, const struct frame_shape *shape)
{
	struct flow_point *point = &flow->points[index];

	if (!point->shape && !array_push(&flow->shapes, *shape))
		return !(flow->out_of_memory = true);
	point->shape = point->shape ?: flow->shapes.count - 1;
	flow->shapes.items[point->shape] = *shape;
	return true;
}

/* Returns whether the label has to be read again. */
static bool meet(struct tracer *tracer, struct frame_shape *known, const struct frame_shape *shape)
{
	const bool had_rule = frame_shape_rule(known).kind != RULE_NONE;

	if (!frame_shape_meet(known, shape))
		return false;
	tracer->trace.has_disagreement |= had_rule && frame_shape_rule(known).kind == RULE_NONE;
	return true;
}

static void reach_label(struct tracer *tracer, const struct path *path, uint32_t index)
{
	struct function_flow *flow = tracer->flow;
	struct flow_point *point = &flow->points[index];

	if (point->shape ? !meet(tracer, &flow->shapes.items[point->shape], &path->shape)
			 : !put_on_trial(flow, index, path->function) ||
				   !set_shape(flow, index, &path->shape))
		return;
	if (!point->is_pending && !array_push(&flow->pending, index))
		flow->out_of_memory = true;
	point->is_pending = true;
}

static void reach(struct tracer *tracer, const struct path *path, uint32_t index)
{
	const uint32_t marks = tracer->flow->listing->ops.items[index].marks;
	/* A symbol of assembly may be a mere label, which is reached with the frame in place. */
	const bool is_function =
		(marks & MARK_CALLED) ||
		((marks & MARK_SYMBOL) && frame_shape_height(&path->shape) == ENTRY_HEIGHT);

	if (tracer->flow->listing->ops.items[index].kind == OP_EXIT)
		return;
	tracer->trace.loops_to_start |=
		path->at >= index &&
		index == listing_skip_filler(tracer->flow->listing, tracer->start);
	if (is_function && index != tracer->start) {
		if (!path->shape.has_popped_return)
			leave_function(tracer, path);
	} else if (tracer->flow->points[index].state == POINT_KEPT) {
		join_kept(tracer, path, index);
	} else {
		reach_label(tracer, path, index);
	}
}

/* Tells a tail call of a function that nothing else names from a jump within this one. */
static bool seems_tail_call(const struct listing *listing, const struct path *path)
{
	const struct op *jump = &listing->ops.items[path->at];
	const struct op *target = &listing->ops.items[jump->target];

	return jump->kind == OP_JUMP && frame_shape_height(&path->shape) == ENTRY_HEIGHT &&
	       (jump->target < path->function || jump->target > path->at) &&
	       (target->address % FUNCTION_ALIGNMENT == 0 || abs(jump->amount) > NEAR_JUMP);
}

static void jump_indirectly(struct tracer *tracer, const struct path *path)
{
	const struct listing *listing = tracer->flow->listing;
	const struct op *op = &listing->ops.items[path->at];

	if (!(op->marks & MARK_SWITCH))
		leave_blindly(tracer, path);
	else if (tracer->mode != TRACE_WITHOUT_CASES)
		for (const uint32_t *index = listing->cases.items + op->amount; *index != NO_OP;
		     index++) {
			tracer->flow->work_left -= tracer->flow->work_left > 0;
			tracer->trace.has_cases = true;
			reach(tracer, path, *index);
		}
}

static void jump(struct tracer *tracer, struct path *path)
{
	const struct listing *listing = tracer->flow->listing;
	const struct op *op = &listing->ops.items[path->at];

	if (op->target != NO_OP) {
		if (seems_tail_call(listing, path))
			path->function = op->target;
		reach(tracer, path, op->target);
	} else if (!(op->marks & MARK_DIRECT)) {
		jump_indirectly(tracer, path);
	} else if (listing_find(listing, op_target_address(op)) != NO_OP) {
		/* The instructions that it hides could do anything. */
		refute(tracer, path, HEIGHT_UNKNOWN);
	} else {
		leave_listing(tracer, path, op_target_address(op));
	}
}

static void note_point(struct function_flow *flow, const struct path *path, uint32_t likely_rule)
{
	const struct op *op = &flow->listing->ops.items[path->at];
	struct flow_point *point = &flow->points[path->at];
	const struct rule rule = frame_shape_rule(&path->shape);
	const void *entry = table_at(&flow->rules, likely_rule);

	if (memcmp(entry, &rule, sizeof(rule)) != 0)
		entry = table_add(&flow->rules, &rule, NULL);
	flow->out_of_memory |= !entry;
	point->rule = entry ? table_index(&flow->rules, entry) : 0;
	point->height = frame_shape_height(&path->shape);
	if (op->kind == OP_CALL || (op->kind == OP_JUMP && !(op->marks & MARK_DIRECT)))
		set_shape(flow, path->at, &path->shape);
}

/* gcc aligns the stack for a function of its own binary only if that needs it. */
static bool calls_import(const struct function_flow *flow, uint32_t index)
{
	const struct op *call = &flow->listing->ops.items[index];

	return call->target == NO_OP &&
	       rule_table_find(flow->outside, op_target_address(call)).origin == ORIGIN_ABI;
}

/* Returns whether to read on after it. */
static bool note_call(struct tracer *tracer, const struct path *path)
{
	const uint32_t marks = tracer->flow->listing->ops.items[path->at].marks;
	const int32_t height = frame_shape_height(&path->shape);

	/* After alloca, paths differ in rsp as a matter of course, and must be seen to. */
	if (height == HEIGHT_UNKNOWN)
		return !(marks & MARK_MAY_NOT_RETURN) || tracer->mode == TRACE_ALL_CALLS_RETURN ||
		       (!(marks & MARK_LAST) &&
			tracer->flow->points[path->at + 1].state == POINT_ON_TRIAL);
	tracer->trace.has_aligned_call |= height % 16 == 0;
	tracer->trace.has_misaligned_call |= height % 16 != 0;
	tracer->trace.breaks_abi |=
		height % 16 != 0 && (marks & MARK_DIRECT) && calls_import(tracer->flow, path->at);
	return !(marks & MARK_MAY_NOT_RETURN) || tracer->mode == TRACE_ALL_CALLS_RETURN;
}

/* A thunk or helper that is part of the function runs in its frame, under one more word. */
static void enter_inline_thunk(struct tracer *tracer, struct path path, uint32_t thunk)
{
	frame_shape_apply(&path.shape,
			  &(struct op){ .kind = OP_PUSH, .reg = NO_REGISTER, .base = NO_REGISTER },
			  path.at);
	reach(tracer, &path, thunk);
}

/* Just after a prologue, which may have realigned the stack first. */
static bool has_built_frame(const struct frame_shape *shape)
{
	const int32_t height = frame_shape_height(shape);

	return frame_shape_has_pointer(shape) &&
	       (height == ENTRY_HEIGHT + 8 || height == HEIGHT_UNKNOWN);
}

/* Returns whether the next op can follow. */
static bool run_op(struct tracer *tracer, struct path *path)
{
	const struct op *op = &tracer->flow->listing->ops.items[path->at];
	const bool goes_on = (op->kind != OP_CALL || note_call(tracer, path)) && op_goes_on(op);

	if (op->kind == OP_CALL && op->target != NO_OP &&
	    !(tracer->flow->listing->ops.items[op->target].marks & MARK_CALLED))
		enter_inline_thunk(tracer, *path, op->target);
	/* V8's builtins move their return address about, and then build an ordinary frame under it.
	 */
	if (op_starts_frame(op) && path->shape.has_popped_return)
		path->shape = frame_shape_at_entry();
	tracer->has_had_frame |= frame_shape_height(&path->shape) > ENTRY_HEIGHT;
	frame_shape_apply(&path->shape, op, path->at);
	tracer->trace.has_strayed |= path->shape.has_popped_return;
	tracer->trace.builds_frame |=
		op->kind == OP_SUM && op->reg == DWARF_RBP && has_built_frame(&path->shape);
	if (op_jumps(op))
		jump(tracer, path);
	if (op->kind == OP_BRANCH_IF_UNEQUAL && path->at && op[-1].kind == OP_COMPARE &&
	    !(op->marks & MARKS_OF_LABELS))
		frame_shape_equate(&path->shape, op - 1);
	else if (op->kind == OP_PUSH_AND_JUMP && op->amount && !(op->marks & MARK_LAST))
		reach(tracer, path, path->at + 1); /* where the processor speculates */
	else if (op->kind == OP_RETURN)
		leave_function(tracer, path);
	else if (op->kind == OP_INVALID)
		refute(tracer, path, HEIGHT_UNKNOWN);
	return goes_on;
}

/* Reads from a label up to the next one. */
static void run_block(struct tracer *tracer, uint32_t first)
{
	struct function_flow *flow = tracer->flow;
	struct flow_point *points = flow->points;
	struct path path = { first, points[first].function,
			     flow->shapes.items[points[first].shape] };

	points[first].is_pending = false;
	for (;; path.at++) {
		const struct op *op = &flow->listing->ops.items[path.at];

		flow->work_left -= flow->work_left > 0;
		if (!put_on_trial(flow, path.at, path.function))
			return;
		note_point(flow, &path, points[path.at - (path.at > first)].rule);
		if (!run_op(tracer, &path) ||
		    (tracer->mode == TRACE_WITHIN_FRAME && path.at != tracer->start &&
		     path.shape.registers[DWARF_RBP].base != BASE_CFA))
			return;
		if (op->marks & MARK_LAST) {
			leave_listing(tracer, &path, op_end(op));
			return;
		}
		if ((op[1].marks & MARKS_OF_LABELS) || points[path.at + 1].state == POINT_KEPT ||
		    path.at + 1 == tracer->start || op[1].kind == OP_EXIT) {
			reach(tracer, &path, path.at + 1);
			return;
		}
	}
}

struct trace tracer_run(struct function_flow *flow, const struct assumption *assumption,
			enum tracer_mode mode)
{
	struct tracer tracer = {
		flow, { .fault = NO_OP, .clash = NO_OP }, assumption->start, mode
	};

	reach_label(&tracer, &(struct path){ 0, assumption->function, assumption->shape },
		    assumption->start);
	while (flow->pending.count && !tracer.trace.is_refuted && flow->work_left &&
	       !flow->out_of_memory)
		run_block(&tracer, flow->pending.items[--flow->pending.count]);
	tracer.trace.is_refuted |= flow->pending.count || flow->out_of_memory;
	flow->pending.count = 0;
	return tracer.trace;
}
