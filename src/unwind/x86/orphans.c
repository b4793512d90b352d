#include "unwind/x86/orphans.h"

#include "unwind/x86/trial.h"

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
	if (orphan->demand == DEMAND_PROOF || !trial_fits_calls(trace))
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

	return trial_settle(survey, is_trap || trial_is_proven(&trace) ||
					    fits_as_sequel(survey, orphan, &trace));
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
	return trial_fits_calls(trace) && !is_landing_pad(survey, orphan->start) &&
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
					   ? trial_as_sure_function(survey, orphan->start)
					   : trial_as_function(survey, orphan->start);

	*clash = trace.clash;
	if (trace.is_refuted && trace.clash == NO_OP)
		first->marks |= MARK_NO_FUNCTION;
	return trial_settle(survey,
			    trial_is_proven(&trace) || fits_as_function(survey, orphan, &trace));
}

static bool try_like(struct survey *survey, const struct orphan *orphan, uint32_t model,
		     bool needs_proof)
{
	if (model == NO_OP || !survey->flow.points[model].shape || !survey->flow.points[model].rule)
		return false;

	const struct trace trace = trace_like(survey, orphan->start, model);

	/* Another function may have a frame of the same size, but seldom the same layout. */
	if (trace.loses_rbp)
		return trial_settle(survey, false);
	return trial_settle(survey,
			    trial_is_proven(&trace) ||
				    (!needs_proof && trial_fits_calls(&trace) &&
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

static void adopt_in_round(struct survey *survey, enum demand demand)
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

void orphans_adopt(struct survey *survey)
{
	adopt_in_round(survey, DEMAND_PROOF);
	adopt_in_round(survey, DEMAND_PROOF_OF_LABELS);
	if (survey->flow.listing->is_generated)
		return;
	/* Twice, since a block may fit only once the one after it has. */
	adopt_in_round(survey, DEMAND_FIT);
	adopt_in_round(survey, DEMAND_FIT);
	adopt_in_round(survey, DEMAND_LAST);
}
