#include "simulated_thread.h"

#include <string.h>

#define CODE_START 0x400000
#define FUNCTION_SIZE 0x100
#define STACK_START 0x7f0000000000
#define CALL_LENGTH 5
#define CALL_SITES 3

static uint64_t start_of(unsigned function)
{
	return CODE_START + function * FUNCTION_SIZE;
}

unsigned simulated_function_at(uint64_t address)
{
	return MIN((address - CODE_START) / FUNCTION_SIZE, SIMULATED_FUNCTIONS);
}

unsigned simulated_random(struct simulated_thread *thread, unsigned bound)
{
	return rand_r(&thread->seed) / 8 % bound;
}

void simulated_init(struct simulated_thread *thread, unsigned seed, unsigned styles,
		    unsigned lbr_depth)
{
	memset(thread, 0, sizeof(*thread));
	thread->seed = seed;
	thread->lbr_depth = lbr_depth;
	for (unsigned i = 1; i < SIMULATED_FUNCTIONS; i++) {
		do
			thread->functions[i].style = 1 << simulated_random(thread, 5);
		while (!(thread->functions[i].style & styles));
		thread->functions[i].words = 1 + simulated_random(thread, 32);
	}
	thread->depth = 1;
	thread->frames[0].rsp = STACK_START + sizeof(thread->stack);
}

static void store(struct simulated_thread *thread, uint64_t address, uint64_t value)
{
	thread->stack[(address - STACK_START) / 8] = value;
}

void simulated_call(struct simulated_thread *thread)
{
	if (thread->depth == SIMULATED_DEPTH)
		return;

	const __auto_type caller = &thread->frames[thread->depth - 1];
	const __auto_type frame = &thread->frames[thread->depth++];
	const uint64_t call_site =
		start_of(caller->function) + 0x20 * (1 + simulated_random(thread, CALL_SITES));
	const uint64_t slot = caller->rsp - 8;

	frame->function = 1 + simulated_random(thread, SIMULATED_FUNCTIONS - 1);
	frame->return_addr = call_site + CALL_LENGTH;
	frame->rsp = slot - 8 * thread->functions[frame->function].words;
	frame->rbp = caller->rbp;
	store(thread, slot, frame->return_addr);
	if (thread->functions[frame->function].style != STYLE_QUIET) {
		store(thread, slot - 8, caller->rbp);
		frame->rbp = thread->functions[frame->function].style == STYLE_FRAME_POINTER
				     ? slot - 8
				     : 4;
	}
	if (!thread->lbr_depth)
		return;
	thread->branch_count = MIN(thread->branch_count + 1, thread->lbr_depth);
	memmove(thread->branches + 1, thread->branches,
		(thread->branch_count - 1) * sizeof(struct branch));
	thread->branches[0] = (struct branch){ call_site, start_of(frame->function) };
}

void simulated_return(struct simulated_thread *thread)
{
	if (thread->depth <= 2)
		return;
	thread->depth--;
	if (thread->branch_count)
		memmove(thread->branches, thread->branches + 1,
			--thread->branch_count * sizeof(struct branch));
}

void simulated_jump(struct simulated_thread *thread, unsigned frames)
{
	if (thread->depth > frames + 1)
		thread->depth -= frames;
}

struct raw_sample simulated_sample(struct simulated_thread *thread)
{
	const __auto_type leaf = &thread->frames[thread->depth - 1];

	thread->registers[DWARF_RIP] = start_of(leaf->function) + 0x10;
	thread->registers[DWARF_RSP] = leaf->rsp;
	thread->registers[DWARF_RBP] = leaf->rbp;
	return (struct raw_sample){ .form = USER_STACK_COPIED,
				    .branches = thread->branches,
				    .branch_count = thread->branch_count,
				    .known_registers = UINT32_MAX,
				    .registers = thread->registers,
				    .memory = (const uint8_t *)thread->stack,
				    .memory_address = STACK_START,
				    .memory_size = sizeof(thread->stack) };
}

struct rule simulated_rule(const void *context, uint64_t address)
{
	const struct simulated_thread *thread = context;
	const unsigned function = simulated_function_at(address);
	struct rule rule = { .kind = RULE_OFFSET, .base_register = DWARF_RSP, .saved_rbp = -16 };

	if (!function || function == SIMULATED_FUNCTIONS)
		return (struct rule){ .kind = function ? RULE_UNMAPPED : RULE_ROOT };
	rule.offset = 8 + 8 * (int32_t)thread->functions[function].words;
	switch (thread->functions[function].style) {
	case STYLE_CFI:
		rule.origin = ORIGIN_UNWIND_DATA;
		return rule;
	case STYLE_FRAME_POINTER:
		rule.flags = RULE_KEEPS_FP;
		rule.base_register = DWARF_RBP;
		rule.offset = 16;
		return rule;
	case STYLE_MEASURED:
		return rule;
	default:
		return (struct rule){ .kind = RULE_NONE };
	}
}
