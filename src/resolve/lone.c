#include "resolve/lone.h"

#include "unwind/x86/instruction.h"

/* As the merged stack places it, so that one call has one location. */
static uint32_t add_return_address(const struct stack_scope *scope, uint64_t return_addr)
{
	struct code_address where = scope_find(scope, return_addr - 1);

	if (!where.code || !(code_rule(where.code, where.address).flags & RULE_NOT_CALLED))
		return scope_add_location(scope, where, AT_CALL);
	where.address++;
	return scope_add_location(scope, where, AT_INSTRUCTION);
}

static uint32_t add_call_site(const struct stack_scope *scope, uint64_t call_site)
{
	struct code_address where = scope_find(scope, call_site);
	struct instruction call;

	if (where.code && where.code->binary->image &&
	    instruction_decode(where.code->binary->image, where.address, &call))
		where.address = call.next - 1;
	return scope_add_location(scope, where, AT_CALL);
}

static uint32_t finish(const struct stack_scope *scope, const struct frame_list *merged,
		       struct frame_list *lone, enum break_reason reason)
{
	const uint32_t root = merged->frames[merged->count - 1].location;

	if (!root || lone->frames[lone->count - 1].location != root)
		frame_list_add(lone, 0, SOURCE_TRUNCATED, reason);

	const uint32_t stack = frame_list_intern(lone, scope->catalog);

	lone->count = 1;
	return stack;
}

/* In a walked stack, an LBR frame that was not searched for lay in the slot that analysis named. */
static void add_by_code(const struct stack_scope *scope, const struct frame_list *merged,
			struct frame_list *lone)
{
	for (uint32_t i = 1; i < merged->count; i++) {
		const struct listed_frame *frame = &merged->frames[i];
		const bool is_in_slot =
			frame->source == SOURCE_LBR && frame->step && !frame->was_searched;

		if (catalog_location(scope->catalog, frame->location)->precision == IN_FUNCTION)
			continue;
		if (frame->source != SOURCE_CFI && frame->source != SOURCE_CODE && !is_in_slot)
			return;
		frame_list_add(lone, frame->location, is_in_slot ? SOURCE_CODE : frame->source,
			       REASON_NONE);
	}
}

void lone_stacks_add(const struct stack_scope *scope, const struct raw_sample *raw,
		     struct address_list chain, const struct frame_list *merged,
		     struct frame_list *scratch, uint32_t stacks[LONE_METHOD_COUNT])
{
	if (!merged->count || !merged->frames[0].location)
		return;
	scratch->frames[0] = merged->frames[0];
	scratch->count = 1;

	for (uint32_t i = 0; i < raw->branch_count; i++)
		frame_list_add(scratch, add_call_site(scope, raw->branches[i].call_site),
			       SOURCE_LBR, REASON_NONE);
	stacks[LONE_LBR] = finish(scope, merged, scratch, REASON_LBR_ENDED);

	for (uint32_t i = 1; i < chain.count && chain.items[i]; i++)
		frame_list_add(scratch, add_return_address(scope, chain.items[i]), SOURCE_FP,
			       REASON_NONE);
	stacks[LONE_FP] = finish(scope, merged, scratch, REASON_NO_FRAME_POINTER);

	/* The merge prefers CFI, so CFI alone gives its frames up to the first other. */
	for (uint32_t i = 1; i < merged->count && merged->frames[i].source == SOURCE_CFI; i++)
		if (catalog_location(scope->catalog, merged->frames[i].location)->precision !=
		    IN_FUNCTION)
			frame_list_add(scratch, merged->frames[i].location, SOURCE_CFI,
				       REASON_NONE);
	stacks[LONE_CFI] = finish(scope, merged, scratch, REASON_NO_UNWIND_INFO);

	add_by_code(scope, merged, scratch);
	stacks[LONE_CODE] = finish(scope, merged, scratch, REASON_NO_UNWIND_INFO);
}
