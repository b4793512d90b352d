#include "unwind/x86/call_fit.h"

#include <string.h>

#include "unwind/x86/instruction.h"

struct known_fit {
	uint64_t target;
	uint64_t callee; /* a function's start, an address whose function is unknown, or 0 */
	enum call_fit fit;
};

static bool is_frame_gone(struct code *code, uint64_t address)
{
	const struct rule rule = code_rule(code, address);

	return rule.kind == RULE_OFFSET && rule.base_register == DWARF_RSP && rule.offset == 8;
}

static bool is_retpoline(struct code *code, uint64_t address)
{
	uint8_t bytes[16];
	const size_t size = image_read(code->binary->image, address, bytes, sizeof(bytes));

	return memmem(bytes, size, SPECULATION_TRAP, sizeof(SPECULATION_TRAP) - 1);
}

/* A PLT entry, or a retpoline's thunk. */
static bool is_stub(struct code *code, uint64_t address)
{
	struct instruction instruction;
	const char *name = code_symbol_at(code, address);

	if (name && strstr(name, "@plt"))
		return true;
	if (is_retpoline(code, address))
		return true;
	for (int i = 0; i < 2 && instruction_decode(code->binary->image, address, &instruction);
	     i++) {
		if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_JMP)
			return instruction.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
			       instruction.operands[0].mem.base == ZYDIS_REGISTER_RIP;
		if (instruction.decoded.mnemonic != ZYDIS_MNEMONIC_ENDBR64)
			break;
		address = instruction.next;
	}
	return false;
}

/* A part that the compiler split off, which runs in its parent's frame. */
static bool is_fragment(struct code *code, struct address_range function)
{
	const char *name = code_symbol_at(code, function.start);

	return (name && strstr(name, ".cold")) || !is_frame_gone(code, function.start);
}

static enum call_fit fit_of_exit(struct code *code, const struct instruction *exit, uint64_t target,
				 struct address_range callee)
{
	if (!is_frame_gone(code, exit->address))
		return range_holds(callee, target) ? FIT_EXACT : FIT_DOUBTFUL;
	return range_holds(callee, target) ? FIT_TAIL_DIRECT : FIT_TAIL;
}

/* Looks at each way out of a function, other than its returns. */
static enum call_fit fit_by_exits(struct code *code, struct address_range called,
				  struct address_range callee)
{
	enum call_fit best = FIT_NONE;
	struct instruction instruction;

	for (uint64_t address = called.start; address < called.end; address = instruction.next) {
		if (!instruction_decode(code->binary->image, address, &instruction))
			return MIN(best, FIT_DOUBTFUL);
		if (instruction_is_jump(&instruction) && !range_holds(called, instruction.target))
			best = MIN(best,
				   fit_of_exit(code, &instruction, instruction.target, callee));
		/* Assembly may run on into the next function. */
		if (instruction.next >= called.end && instruction_falls_through(&instruction) &&
		    !instruction_is_call(&instruction))
			best = MIN(best, FIT_UNKNOWN);
	}
	return best;
}

static enum call_fit work_out_fit(struct code *code, uint64_t target, struct address_range callee,
				  uint64_t newer)
{
	const struct address_range called = code_function(code, target);

	if (is_stub(code, target) || called.start != target || (newer && !callee.end))
		return FIT_UNKNOWN;

	const enum call_fit fit = fit_by_exits(code, called, callee);

	/* An exception's landing pad may be in a fragment that nothing jumps to. */
	if (callee.end && is_fragment(code, callee))
		return fit <= FIT_TAIL_DIRECT ? FIT_EXACT : FIT_DOUBTFUL;
	return fit;
}

enum call_fit call_fit(struct code *called, uint64_t target, struct code *newer_code,
		       uint64_t newer)
{
	struct address_range callee = { 0 };

	if (!called->binary->image)
		return called->binary->kind == newer_code->binary->kind ? FIT_UNKNOWN
									: FIT_DOUBTFUL;
	if (called == newer_code)
		callee = code_function(called, newer);
	else
		newer = 0;
	if (range_holds(callee, target))
		return FIT_EXACT;
	if (!called->call_fits.entry_size)
		called->call_fits = TABLE_OF(struct known_fit, callee);

	bool is_new = true;
	struct known_fit *known = table_add(
		&called->call_fits, &(struct known_fit){ target, callee.start ?: newer }, &is_new);

	if (!known)
		return work_out_fit(called, target, callee, newer);
	if (is_new)
		known->fit = work_out_fit(called, target, callee, newer);
	return known->fit;
}
