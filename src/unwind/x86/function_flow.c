#include "unwind/x86/function_flow.h"

#include <string.h>

#define MAX_INSTRUCTIONS 200000

struct tracer {
	struct function_flow *flow;
	uint64_t entry;
	struct frame_shape jump_table_shape;
};

static void reach(struct tracer *tracer, uint64_t address, struct frame_shape shape)
{
	struct function_flow *flow = tracer->flow;
	bool is_new;

	if (address != tracer->entry && !flow->may_enter(flow->context, address))
		return;

	struct flow_point *point = table_add(&flow->points, &address, &is_new);

	if (point && !is_new) {
		shape = frame_shape_meet(point->shape, shape);
		if (memcmp(&shape, &point->shape, sizeof(shape)) == 0)
			return;
	}
	if (point && array_push(&flow->pending, address))
		point->shape = shape;
	else
		flow->out_of_memory = true;
}

static void note_exit(struct tracer *tracer, const struct instruction *instruction,
		      struct frame_shape shape)
{
	struct function_flow *flow = tracer->flow;
	const bool is_unwound = shape.rsp_height == 8;

	flow->returns |= is_unwound;
	if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_RET) {
		flow->is_amiss |= !is_unwound && shape.rsp_height != HEIGHT_UNKNOWN;
	} else if (instruction_is_jump(instruction) && !instruction->target &&
		   !(flow->has_indirect_jump && is_unwound)) {
		flow->has_indirect_jump = true;
		tracer->jump_table_shape = shape;
	}
}

static void visit(struct tracer *tracer, uint64_t address)
{
	struct function_flow *flow = tracer->flow;
	struct flow_point *point = table_find(&flow->points, &address);
	const struct frame_shape before = point->shape;
	struct instruction instruction;

	if (!instruction_decode(flow->image, address, &instruction))
		return;
	point->length = instruction.decoded.length;

	const struct frame_shape after = frame_shape_after(before, &instruction);

	if (instruction_is_call(&instruction) && instruction.target &&
	    instruction.target != instruction.next &&
	    !array_push(&flow->callees, instruction.target))
		flow->out_of_memory = true;
	if (instruction_is_jump(&instruction) && instruction.target)
		reach(tracer, instruction.target, after);
	if (instruction_falls_through(&instruction))
		reach(tracer, instruction.next, after);
	else
		note_exit(tracer, &instruction, before);
}

static void visit_pending(struct tracer *tracer)
{
	struct function_flow *flow = tracer->flow;

	while (flow->pending.count && !flow->out_of_memory && !flow->is_amiss) {
		visit(tracer, flow->pending.items[--flow->pending.count]);
		flow->work++;
		flow->is_amiss |= flow->points.count > MAX_INSTRUCTIONS;
	}
}

uint64_t skip_padding(struct image *image, uint64_t address, uint64_t end)
{
	struct instruction instruction;

	while (address < end && instruction_decode(image, address, &instruction) &&
	       (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_NOP ||
		instruction.decoded.mnemonic == ZYDIS_MNEMONIC_INT3))
		address = instruction.next;
	return MIN(address, end);
}

/* The cases of a switch are reached through its table, with the frame as it was at that jump. */
static void visit_cases(struct tracer *tracer, uint64_t end)
{
	struct function_flow *flow = tracer->flow;

	for (uint64_t address = tracer->entry; address < end && !flow->is_amiss;) {
		const struct flow_point *point = table_find(&flow->points, &address);

		if (!point) {
			address = skip_padding(flow->image, address, end);
			if (address < end && !table_find(&flow->points, &address))
				reach(tracer, address, tracer->jump_table_shape);
			visit_pending(tracer);
			point = table_find(&flow->points, &address);
		}
		if (!point || !point->length)
			return;
		address += point->length;
	}
}

static void trace(struct function_flow *flow, struct tracer *tracer, uint64_t entry)
{
	*tracer = (struct tracer){ flow, entry };
	table_deinit(&flow->points);
	flow->points = TABLE_OF(struct flow_point, address);
	flow->callees.count = flow->pending.count = 0;
	flow->returns = flow->is_amiss = flow->has_indirect_jump = false;
	reach(tracer, entry, ENTRY_SHAPE);
	visit_pending(tracer);
}

void function_flow_trace(struct function_flow *flow, uint64_t entry, uint64_t end)
{
	struct tracer tracer;

	trace(flow, &tracer, entry);
	if (!flow->has_indirect_jump || flow->is_amiss)
		return;
	visit_cases(&tracer, end);
	/* What looked like a case may have been data. */
	if (flow->is_amiss)
		trace(flow, &tracer, entry);
}

void function_flow_deinit(struct function_flow *flow)
{
	table_deinit(&flow->points);
	array_deinit(&flow->callees);
	array_deinit(&flow->pending);
}
