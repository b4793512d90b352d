#include "capture/probe_ends.h"

#include "capture/probe_site.h"

#define MAX_MOVE 20 /* instructions */
#define MAX_HEIGHT (UINT16_MAX / 2)
/* A call may pass them all, and more would then cost it more than one single step. */
#define MAX_BRANCHES_TO_A_RETURN 3
#define MAX_SITES 512

#define BIT(reg) (1U << (reg))
#define ARGUMENT_REGISTERS \
	(BIT(DWARF_RDI) | BIT(DWARF_RSI) | BIT(DWARF_RCX) | BIT(DWARF_R8) | BIT(DWARF_RDX))

void call_ends_init(struct call_ends *ends, struct image *image, const char *path,
		    enum probe_measure measure)
{
	*ends = (struct call_ends){ .measure = measure };
	probe_flow_init(&ends->flow, image, path);
}

void call_ends_deinit(struct call_ends *ends)
{
	probe_flow_deinit(&ends->flow);
	array_deinit(&ends->ends);
}

static void add_end(struct call_ends *ends, const struct flow_step *step, union site_role role)
{
	role.condition = step->condition;
	role.convention = ends->convention;
	ends->flow.out_of_memory |=
		!array_push(&ends->ends, (struct call_end){ step->address, role });
}

/* Whether a probe may move across the step. `growth` gets what that adds to the stack. */
static bool can_cross(const struct call_ends *ends, const struct flow_step *step, int *growth)
{
	const struct op *op = &step->op;
	const bool moves_stack =
		op->kind == OP_SUM && op->reg == DWARF_RSP && op->base == DWARF_RSP;

	*growth = op->kind == OP_POP ? -8 : moves_stack ? -op->amount : 0;
	return step->is_plain && (!step->may_wait || ends->measure == MEASURE_BYTES) &&
	       (moves_stack || !(op->clobbers & BIT(DWARF_RSP))) &&
	       abs(*growth) < MAX_HEIGHT / MAX_MOVE;
}

static uint32_t needed_at_entry(const struct call_ends *ends, enum allocator_form form)
{
	const uint32_t of_convention = ends->convention == CONVENTION_GO
					       ? BIT(DWARF_RAX) | BIT(DWARF_RBX)
					       : BIT(DWARF_R8 + 1);

	if (ends->measure == MEASURE_TIME_AND_VALUES)
		return ARGUMENT_REGISTERS | of_convention;
	if (ends->measure != MEASURE_BYTES)
		return 0;
	if (form == TAKES_SIZE || form == FREES)
		return BIT(DWARF_RDI);
	return BIT(DWARF_RDI) | BIT(DWARF_RSI) | BIT(DWARF_RDX);
}

/* Go checks its stack first, and starts the function again if that has to grow. */
static bool checks_go_stack(const struct call_ends *ends, const struct flow_step *step, int height)
{
	const uint8_t below_or_equal = 6;

	return ends->convention == CONVENTION_GO && step->condition == below_or_equal && !height &&
	       step->target > step->address;
}

/* Whether the block that the step jumps to soon goes back to the entry. */
static bool restarts(const struct call_ends *ends, const struct flow_step *step, uint64_t entry)
{
	step = probe_flow_step(&ends->flow, step->target);
	while (step && step->falls_through)
		step = probe_flow_step(&ends->flow, op_end(&step->op));
	return step && step->target == entry;
}

/* A probe in a loop is hit on every turn. */
static bool is_in_loop(struct call_ends *ends, const struct flow_step *start)
{
	AUTO_ARRAY ARRAY(const struct flow_step *) pending = { 0 };

	ends->visit++;
	for (const struct flow_step *step = start; step;
	     step = pending.count ? pending.items[--pending.count] : NULL) {
		const uint64_t nexts[] = { step->target,
					   step->falls_through ? op_end(&step->op) : 0 };

		for (size_t i = 0; i < COUNT_OF(nexts); i++) {
			struct flow_step *next = probe_flow_step(&ends->flow, nexts[i]);

			if (next == start)
				return true;
			if (!next || next->last_visit == ends->visit)
				continue;
			next->last_visit = ends->visit;
			if (!array_push(&pending, next))
				return true;
		}
	}
	return false;
}

/*
 * Where the straight start of a function is best probed: at its first jump or its return, which may
 * be an exit too; or else at a push. `height` gets what the stack has grown by there.
 */
static struct flow_step *move_entry(const struct call_ends *ends, struct flow_step *step,
				    enum allocator_form form, uint16_t *height)
{
	struct flow_step *best = step;
	const struct flow_edge *edges;
	int grown = 0, growth;

	for (int moved = 0; step && grown >= 0 && moved <= MAX_MOVE; moved++) {
		const bool is_push = step->is_emulated && step->op.kind == OP_PUSH;
		const uint64_t next = op_end(&step->op);

		if (best->is_emulated && step->is_entered)
			break;
		if (step->is_emulated || step->end == END_BY_RETURN) {
			best = step;
			*height = grown;
		}
		if (is_push)
			growth = sizeof(uint64_t);
		else if (!can_cross(ends, step, &growth) ||
			 (step->op.clobbers & needed_at_entry(ends, form)))
			break;
		grown += growth;
		step = probe_flow_arrivals(&ends->flow, next, &edges) == 1
			       ? probe_flow_step(&ends->flow, next)
			       : NULL;
	}
	return best;
}

void call_ends_choose_entry(struct call_ends *ends, uint64_t entry, enum allocator_form form)
{
	union site_role role = { .enters = WAY_EITHER, .allocator_form = form };
	struct flow_step *first = probe_flow_step(&ends->flow, entry);
	struct flow_step *step = move_entry(ends, first, form, &role.height);

	if (checks_go_stack(ends, step, role.height) && restarts(ends, step, entry))
		role.enters = WAY_NOT_TAKEN;
	else
		role.is_in_loop = is_in_loop(ends, first);
	step->is_entered = true;
	add_end(ends, step, role);
}

static bool is_padding(const struct call_ends *ends, const struct flow_step *step)
{
	const struct flow_edge *edges;
	const size_t count = probe_flow_arrivals(&ends->flow, step->address, &edges);

	return step->op.kind == OP_FILLER && !step->is_entered &&
	       (!count || (count == 1 && edges->from < step->address &&
			   is_padding(ends, probe_flow_step(&ends->flow, edges->from))));
}

/* Turns the role after a step into the one before it. False if that cannot be known. */
static bool move_before(const struct call_ends *ends, const struct flow_step *step,
			union site_role *role)
{
	const struct op *op = &step->op;
	int growth;

	if (!can_cross(ends, step, &growth) || growth > 0)
		return false;
	role->height -= growth;
	if (!(op->clobbers & BIT(role->result)))
		return true;
	role->result = op->base;
	return op->kind == OP_SUM && !op->amount;
}

/*
 * Covers every way to a step, from which the call is sure to return. Returns whether some of those
 * have got an emulated probe. If none can, the step itself is probed.
 */
static bool cover(struct call_ends *ends, const struct flow_step *step, union site_role role,
		  int moved)
{
	const size_t before = ends->ends.count;
	const struct flow_edge *edges;
	const size_t count = probe_flow_arrivals(&ends->flow, step->address, &edges);
	bool is_covered = moved < MAX_MOVE && !step->is_entered, has_gain = false;

	for (size_t i = 0; i < count && is_covered; i++) {
		const struct flow_step *from = probe_flow_step(&ends->flow, edges[i].from);
		union site_role earlier = role;

		if (is_padding(ends, from))
			continue;
		if (from->is_emulated && from->op.kind != OP_PUSH && !is_in_loop(ends, from)) {
			earlier.leaves = edges[i].way;
			add_end(ends, from, earlier);
			has_gain = true;
		} else if (move_before(ends, from, &earlier)) {
			has_gain |= cover(ends, from, earlier, moved + 1);
		} else {
			is_covered = false;
		}
	}
	if (is_covered && has_gain)
		return true;
	ends->ends.count = before;
	add_end(ends, step, role);
	return false;
}

static uint8_t result_register(const struct call_ends *ends, const struct flow_step *last)
{
	if (ends->measure == MEASURE_TIME)
		return GENERAL_REGISTERS;
	if (last->end == END_BY_RETURN)
		return DWARF_RAX;
	return probe_flow_returns_argument(last) ? DWARF_RDI : GENERAL_REGISTERS;
}

static void choose_exit(struct call_ends *ends, const struct flow_step *step)
{
	const bool returns = step->end == END_BY_RETURN;
	const union site_role role = { .leaves = WAY_TAKEN, .result = result_register(ends, step) };
	const size_t before = ends->ends.count;
	size_t branch_count = 0;

	if (returns && !ends->stays_at_returns) {
		cover(ends, step, role, 0);
		for (size_t i = before; i < ends->ends.count; i++)
			branch_count += ends->ends.items[i].role.condition != NO_CONDITION;
		/* An allocator's usual path is short, and passes few of them. */
		if (branch_count <= MAX_BRANCHES_TO_A_RETURN || ends->measure == MEASURE_BYTES)
			return;
	}
	ends->ends.count = before;
	add_end(ends, step, role);
}

void call_ends_choose_exits(struct call_ends *ends)
{
	table_for_each(const struct flow_step, step, &ends->flow.steps)
		if (step->end != END_OF_NOTHING)
			choose_exit(ends, step);
}

/* Two probes on one instruction run in no set order, and a call must begin before it ends. */
static bool merge(union site_role *into, union site_role role)
{
	if ((role.enters && into->enters) ||
	    (role.leaves && into->leaves && role.result != into->result))
		return false;
	into->result = role.leaves ? role.result : into->result;
	into->allocator_form = role.enters ? role.allocator_form : into->allocator_form;
	into->is_in_loop |= role.is_in_loop;
	into->enters |= role.enters;
	into->leaves |= role.leaves;
	return true;
}

static void merge_last_site(struct probe *probe)
{
	const struct probe_site *last = array_last(&probe->sites);

	for (struct probe_site *site = probe->sites.items; site != last; site++) {
		if (site->file_offset == last->file_offset && site->path == last->path &&
		    merge(&site->role, last->role)) {
			probe->sites.count--;
			return;
		}
	}
}

int call_ends_add_sites(const struct call_ends *ends, struct probe *probe, const char *path,
			struct error *err)
{
	if (ends->flow.out_of_memory)
		return error_no_memory(err);
	if (probe->sites.count + ends->ends.count > MAX_SITES)
		return error_set(err, -E2BIG, "%s would take more than %d probes in %s",
				 probe->text, MAX_SITES, path);
	array_for_each(end, &ends->ends) {
		if (probe_add_site(probe, ends->flow.image, end->address,
				   (struct probe_site){ .path = path, .role = end->role }, err) < 0)
			return err->code;
		merge_last_site(probe);
	}
	return 0;
}
