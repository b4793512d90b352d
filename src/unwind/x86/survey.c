#include "unwind/x86/survey.h"

#include "unwind/rule_rows.h"

/* Compilers probe the stack for a frame that is larger than this. */
#define PROBED_SIZE 2048
#define MAX_RETRACTIONS 8
#define MAX_TRACE_PREAMBLE 256

/* How much the code must do for an assumption. Each round takes what the last has left. */
enum demand {
	DEMAND_PROOF,		/* a return, or agreement with known code */
	DEMAND_PROOF_OF_LABELS, /* the same, for blocks that only unreached code jumps to */
	DEMAND_FIT,  /* for dead ends: calls that are aligned, and the right neighbours */
	DEMAND_LAST, /* nothing else has reached it, so the call before it returns */
};

/* A block that no path has reached, and the ops around it. */
struct orphan {
	uint32_t start;
	uint32_t before; /* the last kept op before it, or NO_OP */
	uint32_t after;	 /* the next kept op, or NO_OP */
	enum demand demand;
};

static const struct op *op_at(const struct survey *survey, uint32_t index)
{
	return &survey->flow.listing->ops.items[index];
}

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

/* Returns `is_good`. */
static bool settle(struct survey *survey, bool is_good)
{
	if (is_good)
		keep(survey);
	else
		function_flow_undo(&survey->flow);
	return is_good;
}

static struct trace trace_function(struct survey *survey, uint32_t start)
{
	return function_flow_trace(&survey->flow,
				   &(struct assumption){ start, start, frame_shape_at_entry() });
}

/* Calls are made with rsp at a multiple of 16, so a function starts 8 from where its body is. */
static bool fits_calls(const struct trace *trace)
{
	return !trace->is_refuted && !trace->has_strayed && !trace->has_disagreement &&
	       !trace->has_misaligned_call;
}

static bool is_proven(const struct trace *trace)
{
	return trace->is_confirmed && !trace->is_refuted && !trace->has_disagreement &&
	       !trace->has_strayed && !trace->breaks_abi;
}

/* Where a sure function shares code with another and disagrees on its frame, neither is believed.
 */
static struct trace trace_sure_function(struct survey *survey, uint32_t start)
{
	struct trace trace = trace_function(survey, start);

	for (int i = 0; trace.clash != NO_OP && i < MAX_RETRACTIONS; i++) {
		function_flow_undo(&survey->flow);
		function_flow_retract(&survey->flow, trace.clash);
		trace = trace_function(survey, start);
	}
	return trace;
}

static void survey_known_function(struct survey *survey, uint32_t start)
{
	const bool is_called = op_at(survey, start)->marks & MARK_CALLED;
	const struct trace trace =
		is_called ? trace_sure_function(survey, start) : trace_function(survey, start);
	const bool fits = !trace.has_misaligned_call && !survey->flow.listing->is_generated;

	settle(survey, !trace.is_refuted && (is_called || trace.is_confirmed || fits));
}

static void survey_known_functions(struct survey *survey, uint32_t mark)
{
	for (uint32_t i = 0; i < survey->flow.listing->ops.count; i++)
		if ((op_at(survey, i)->marks & mark) &&
		    survey->flow.points[i].state == POINT_UNREACHED)
			survey_known_function(survey, i);
}

/* Starts with the frame that another op has. */
static struct trace trace_like(struct survey *survey, uint32_t start, uint32_t model)
{
	const struct flow_point *point = &survey->flow.points[model];
	struct assumption assumption = { start, point->function,
					 survey->flow.shapes.items[point->shape] };

	frame_shape_keep_frame(&assumption.shape);
	return function_flow_trace(&survey->flow, &assumption);
}

/* Whether it comes after a kept call, with nothing but filler between. */
static bool follows_call(const struct survey *survey, const struct orphan *orphan)
{
	const uint32_t call = orphan->before;

	return call != NO_OP && op_at(survey, call)->kind == OP_CALL &&
	       survey->flow.points[call].rule &&
	       listing_skip_filler(survey->flow.listing, call + 1) == orphan->start;
}

/* Whether only a return from the call before it is known to lead there. */
static bool is_plain_sequel(const struct survey *survey, const struct orphan *orphan)
{
	return follows_call(survey, orphan) && orphan->start == orphan->before + 1 &&
	       op_goes_on(op_at(survey, orphan->before)) &&
	       !(op_at(survey, orphan->start)->marks & MARKS_OF_LABELS);
}

static bool fits_as_sequel(const struct survey *survey, const struct orphan *orphan,
			   const struct trace *trace)
{
	if (orphan->demand == DEMAND_PROOF || !fits_calls(trace))
		return false;
	if (trace->loops_to_start)
		return true;
	if (is_plain_sequel(survey, orphan))
		return trace->has_aligned_call || !trace->jumps_away;
	return orphan->demand == DEMAND_LAST && orphan->start == orphan->before + 1 &&
	       !survey->flow.listing->is_partial && trace->has_aligned_call;
}

/* The call before it returns after all. */
static bool try_as_sequel(struct survey *survey, const struct orphan *orphan)
{
	const uint32_t call = orphan->before;
	const struct op *first = op_at(survey, orphan->start);

	if (!follows_call(survey, orphan))
		return false;

	/* Compilers put a trap after a call that never returns, in the same frame. */
	const bool is_trap = first->kind == OP_TRAP && orphan->start == call + 1 &&
			     (!(first->marks & MARKS_OF_LABELS) || orphan->demand >= DEMAND_FIT);
	const struct flow_point *point = &survey->flow.points[call];
	struct assumption assumption = { call + 1, point->function,
					 survey->flow.shapes.items[point->shape] };

	if (!is_trap && !op_goes_on(op_at(survey, call)))
		return false;
	frame_shape_apply(&assumption.shape, op_at(survey, call), call);

	const struct trace trace = function_flow_trace(&survey->flow, &assumption);

	return settle(survey,
		      is_trap || is_proven(&trace) || fits_as_sequel(survey, orphan, &trace));
}

/* The unwinder hands over the exception in rax, which no function takes an argument in. */
static bool is_landing_pad(const struct survey *survey, uint32_t index)
{
	const struct op *op = op_at(survey, index);

	op += op_is_landing_mark(op);
	return (op->kind == OP_SUM && op->base == DWARF_RAX && !op->amount) ||
	       (op->kind == OP_STORE && op->reg == DWARF_RAX);
}

static bool lies_within(const struct survey *survey, const struct orphan *orphan)
{
	return orphan->before != NO_OP && orphan->after != NO_OP &&
	       survey->flow.points[orphan->before].function ==
		       survey->flow.points[orphan->after].function;
}

/* For code that only jumps away, its place is all that tells a function from a part of one. */
static bool stands_like_function(const struct survey *survey, const struct orphan *orphan)
{
	const struct op *first = op_at(survey, orphan->start);

	if (orphan->demand < DEMAND_FIT || orphan->before == NO_OP)
		return false;

	const struct surveyed_function *other = survey_function_of(survey, orphan->before);

	if (other->switch_op != NO_OP && !(op_at(survey, other->switch_op)->marks & MARK_SWITCH))
		return false;
	if (lies_within(survey, orphan))
		return other->has_frameless_switch;
	/* Such a block may lead to a cold part, or be one. gcc puts a single nop before those. */
	if (survey->flow.listing->is_partial &&
	    (first[-1].kind != OP_FILLER || first[-1].length == 1))
		return false;
	return first->address % FUNCTION_ALIGNMENT == 0 && first[-1].kind != OP_CALL;
}

static bool may_start_function(const struct op *op)
{
	return op->address % FUNCTION_ALIGNMENT == 0 && !(op->marks & MARK_JUMPED_TO);
}

static bool saves_registers(const struct op *op)
{
	return op->kind == OP_PUSH &&
	       (op->reg == DWARF_RBX || op->reg == DWARF_RBP || op->reg >= DWARF_R8 + 4) &&
	       op->reg != NO_REGISTER;
}

static bool fits_as_function(const struct survey *survey, const struct orphan *orphan,
			     const struct trace *trace)
{
	const struct op *first = op_at(survey, orphan->start);

	if ((first->marks & MARK_SET_APART) || (trace->builds_frame && may_start_function(first)))
		return !trace->is_refuted && !trace->breaks_abi;
	return fits_calls(trace) && !is_landing_pad(survey, orphan->start) &&
	       (trace->has_aligned_call ||
		(trace->jumps_away && stands_like_function(survey, orphan)));
}

/* A function that only a pointer reaches. `clash` gets the kept op that says otherwise, if any. */
static bool try_as_function(struct survey *survey, const struct orphan *orphan, uint32_t *clash)
{
	struct op *first = &survey->flow.listing->ops.items[orphan->start];

	*clash = NO_OP;
	if ((first->marks & MARK_NO_FUNCTION) || survey->flow.listing->is_generated)
		return false;

	const struct trace trace = may_start_function(first) && saves_registers(first)
					   ? trace_sure_function(survey, orphan->start)
					   : trace_function(survey, orphan->start);

	*clash = trace.clash;
	if (trace.is_refuted && trace.clash == NO_OP)
		first->marks |= MARK_NO_FUNCTION;
	return settle(survey, is_proven(&trace) || fits_as_function(survey, orphan, &trace));
}

static bool try_like(struct survey *survey, const struct orphan *orphan, uint32_t model,
		     bool needs_proof)
{
	if (model == NO_OP || !survey->flow.points[model].shape || !survey->flow.points[model].rule)
		return false;

	const struct trace trace = trace_like(survey, orphan->start, model);

	/* Another function may have a frame of the same size, but seldom the same layout. */
	if (trace.loses_rbp)
		return settle(survey, false);
	return settle(survey,
		      is_proven(&trace) ||
			      (!needs_proof && fits_calls(&trace) &&
			       (trace.has_aligned_call || lies_within(survey, orphan) ||
				is_landing_pad(survey, orphan->start) ||
				op_at(survey, orphan->start)->address % FUNCTION_ALIGNMENT)));
}

/* A case of a switch, or the landing pad of an exception, in the function that holds `member`. */
static bool try_as_part(struct survey *survey, const struct orphan *orphan, uint32_t member,
			bool needs_proof)
{
	if (member == NO_OP)
		return false;

	const struct surveyed_function function = *survey_function_of(survey, member);
	/* OCaml's handlers are pointed at, and run in a smaller frame than the calls before them.
	 */
	const bool is_pointed_at = op_at(survey, orphan->start)->marks & MARK_POINTED_AT;

	needs_proof |= function.has_unlike_switches;
	return try_like(survey, orphan, function.switch_op, needs_proof) ||
	       try_like(survey, orphan, function.body_op, needs_proof || is_pointed_at);
}

static bool adopt(struct survey *survey, const struct orphan *orphan)
{
	const uint32_t marks = op_at(survey, orphan->start)->marks;
	const bool is_label = (marks & MARK_JUMPED_TO) && !(marks & MARK_POINTED_AT);
	const bool is_pad = !is_label && is_landing_pad(survey, orphan->start);
	const bool is_partial = survey->flow.listing->is_partial;
	const bool follows_at_once = orphan->before != NO_OP && orphan->before + 1 == orphan->start;
	const bool fits_place =
		orphan->demand >= DEMAND_FIT && !is_label && !is_plain_sequel(survey, orphan) &&
		((follows_at_once && (is_pad || !is_partial)) || lies_within(survey, orphan));
	uint32_t clash;

	if (marks & MARK_CALLED)
		return false;
	if (marks & MARK_SET_APART)
		return try_as_function(survey, orphan, &clash);
	if (try_as_sequel(survey, orphan))
		return true;
	if (is_label && orphan->demand == DEMAND_PROOF &&
	    !saves_registers(op_at(survey, orphan->start)))
		return false;
	return try_as_function(survey, orphan, &clash) ||
	       try_as_part(survey, orphan, clash, true) ||
	       try_as_part(survey, orphan, orphan->before, !fits_place) ||
	       try_like(survey, orphan, clash, true);
}

static uint32_t next_kept(const struct survey *survey, uint32_t index)
{
	while (index != NO_OP && survey->flow.points[index].state != POINT_KEPT)
		index = listing_next(survey->flow.listing, index);
	return index;
}

static void adopt_orphans(struct survey *survey, enum demand demand)
{
	const struct flow_point *points = survey->flow.points;
	struct orphan orphan = { .before = NO_OP, .demand = demand };
	bool starts_block = true;

	for (uint32_t i = 0; i < survey->flow.listing->ops.count && survey->flow.work_left; i++) {
		const struct op *op = op_at(survey, i);
		const bool is_code = op->kind != OP_FILLER || (op->marks & MARKS_OF_LABELS);

		if (is_code && starts_block && points[i].state == POINT_UNREACHED) {
			orphan.start = i;
			if (orphan.after <= i)
				orphan.after = next_kept(survey, i);
			if (adopt(survey, &orphan))
				orphan.after = 0;
			else if (op->address % FUNCTION_ALIGNMENT == 0 && saves_registers(op))
				orphan.before =
					NO_OP; /* what follows is no part of the last function */
		}
		if (is_code && points[i].state == POINT_KEPT)
			orphan.before = i;
		if (is_code)
			starts_block = !op_goes_on(op) || (op->marks & MARK_MAY_NOT_RETURN);
		if (op->marks & MARK_LAST) {
			orphan = (struct orphan){ .before = NO_OP, .demand = demand };
			starts_block = true;
		}
	}
}

/* However odd the rest of a function is, its frame pointer holds from its prologue on. */
static void survey_frames(struct survey *survey)
{
	for (uint32_t i = 0; i < survey->flow.listing->ops.count && survey->flow.work_left; i++)
		if (survey->flow.points[i].state == POINT_UNREACHED &&
		    op_starts_frame(op_at(survey, i)) &&
		    (!i || op_at(survey, i - 1)->kind != OP_PUSH))
			settle(survey, !function_flow_trace_frame(&survey->flow, i).is_refuted);
}

bool survey_init(struct survey *survey, struct listing *listing, const struct rule_table *outside)
{
	static const enum demand rounds[] = { DEMAND_PROOF, DEMAND_PROOF_OF_LABELS, DEMAND_FIT,
					      DEMAND_FIT, DEMAND_LAST };

	survey->functions = TABLE_OF(struct surveyed_function, start);
	if (!function_flow_init(&survey->flow, listing, outside))
		return false;
	survey_known_functions(survey, MARK_CALLED);
	survey_known_functions(survey, MARK_SYMBOL);
	for (size_t i = 0;
	     i < COUNT_OF(rounds) && (rounds[i] < DEMAND_FIT || !listing->is_generated); i++)
		adopt_orphans(survey, rounds[i]);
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

		settle(survey, fits_calls(&trace));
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
