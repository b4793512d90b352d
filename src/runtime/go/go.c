#include "runtime/go/go.h"

#include <string.h>

#include "runtime/go/go_table.h"
#include "unwind/x86/instruction.h"

static bool is_one_of(const char *name, const char *const *names)
{
	for (; *names; names++)
		if (strcmp(name, *names) == 0)
			return true;
	return false;
}

/* The offset of m.curg varies by release. systemstack compares with m.gsignal, m.g0 and then it. */
static int32_t find_current_goroutine_offset(struct image *image, const struct go_table *table)
{
	struct go_function function;
	struct instruction instruction;

	for (uint32_t i = 0; i < table->function_count; i++) {
		if (!go_table_function(table, i, &function) ||
		    strcmp(function.name, "runtime.systemstack") != 0)
			continue;

		int64_t offset = 0;

		for (uint64_t at = function.start;
		     at < function.end && instruction_decode(image, at, &instruction);
		     at = instruction.next)
			if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_CMP &&
			    instruction.operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY)
				offset = instruction.operands[1].mem.disp.value;
		if (offset)
			return (int32_t)offset;
	}
	return 0;
}

/* Go saves rbp just below the return address, in each function that has a frame. */
static struct rule rule_of_height(int32_t height)
{
	return (struct rule){ .kind = height < 0 ? RULE_UNSUPPORTED : RULE_OFFSET,
			      .origin = ORIGIN_UNWIND_DATA,
			      .flags = RULE_KEEPS_FP | (height ? 0 : RULE_JUMPS_AS_WRAPPER),
			      .base_register = DWARF_RSP,
			      .offset = height < 0 ? 0 : height + 8,
			      .saved_rbp = height > 0 ? -16 : REGISTER_KEPT,
			      .saved_rbx = REGISTER_LOST };
}

struct go_producer {
	struct image *image;
	struct rule_rows *rows;
	struct go_table table;
	int32_t goroutine_offset;
};

static bool moves_to(const struct instruction *instruction, ZydisRegister target)
{
	return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_MOV &&
	       instruction->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       instruction->operands[0].reg.value == target;
}

static bool aligns_stack(const struct instruction *instruction)
{
	return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_AND &&
	       instruction->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       instruction->operands[0].reg.value == ZYDIS_REGISTER_RSP;
}

static bool switches_stack(const struct instruction *instruction)
{
	return moves_to(instruction, ZYDIS_REGISTER_RSP);
}

/* The address after the first such instruction from `start` on, or `end`. */
static uint64_t find_next(struct image *image, bool (*is_wanted)(const struct instruction *),
			  uint64_t start, uint64_t end)
{
	struct instruction instruction;

	for (uint64_t at = start; at < end && instruction_decode(image, at, &instruction);
	     at = instruction.next)
		if (is_wanted(&instruction))
			return instruction.next;
	return end;
}

/* The rule while a function is on another stack. `height` is what it would have on its own. */
static struct rule rule_while_away(const struct go_producer *producer, const char *name,
				   int32_t height, bool calls_c)
{
	static const char *const lenders[] = { "runtime.systemstack", "runtime.asmcgocall",
					       "runtime.morestack", NULL };
	static const char *const starters[] = { "runtime.mcall", "runtime.clone", NULL };
	struct rule by_rbp = rule_of_height(8);

	by_rbp.base_register = DWARF_RBP;
	if (is_one_of(name, lenders) && producer->goroutine_offset)
		return (struct rule){ .kind = RULE_GO_SWITCH,
				      .offset = producer->goroutine_offset };
	/* Its rbp is still the scheduler's, though the thread has a new goroutine. */
	if (strcmp(name, "gogo") == 0 || strcmp(name, "runtime.gogo") == 0)
		return (struct rule){ .kind = RULE_UNSUPPORTED, .origin = ORIGIN_ABI };
	if (is_one_of(name, starters))
		return (struct rule){ .kind = RULE_ROOT };
	/* With the frame gone, a function that had one is back on its own stack. */
	if (calls_c)
		return height ? by_rbp : rule_of_height(0);
	if (strcmp(name, "runtime.cgocallback") != 0 || height <= 0 || height > INT16_MAX - 8)
		return (struct rule){ .kind = RULE_UNSUPPORTED };
	by_rbp.kind = RULE_GO_CALLBACK;
	by_rbp.addend = (int16_t)(height + 8);
	return by_rbp;
}

static void add_part(const struct go_producer *producer, const struct go_steps *steps,
		     uint64_t start, uint64_t end, struct rule rule)
{
	rule_rows_add(producer->rows,
		      (struct address_range){ MAX(steps->start, start), MIN(steps->end, end) },
		      &rule);
}

/* Older releases reload rbp before they free the frame, so rbp is no guide for one instruction. */
static void mend_epilogue(const struct go_producer *producer, size_t first_row,
			  struct address_range away)
{
	struct instruction reload, release;

	for (uint64_t at = away.start;
	     at < away.end && instruction_decode(producer->image, at, &reload); at = reload.next) {
		if (!moves_to(&reload, ZYDIS_REGISTER_RBP) ||
		    !instruction_decode(producer->image, reload.next, &release) ||
		    release.decoded.mnemonic != ZYDIS_MNEMONIC_ADD ||
		    release.operands[0].reg.value != ZYDIS_REGISTER_RSP)
			continue;

		const struct rule rule = rule_of_height((int32_t)release.operands[1].imm.value.s);

		rule_rows_replace(producer->rows, first_row,
				  (struct address_range){ release.address, release.next }, &rule);
	}
}

static void add_heights(const struct go_producer *producer, const struct go_function *function)
{
	static const char *const injected[] = { "runtime.asyncPreempt", "runtime.sigpanic",
						"runtime.sigpanic0", NULL };
	/* After their second switch, these have paths that made no first one. */
	static const char *const returners[] = { "runtime.systemstack", "runtime.asmcgocall",
						 "runtime.cgocallback", NULL };
	const uint64_t start = function->flags & GO_WRITES_SP ? function->start : function->end;
	const uint64_t switched = find_next(producer->image, switches_stack, start, function->end);
	/* Those that call C or the vDSO align the stack for it, and keep rbp meanwhile. */
	const uint64_t aligned = find_next(producer->image, aligns_stack, start, function->end);
	const bool is_returner = is_one_of(function->name, returners);
	const uint64_t away = is_returner ? switched : MIN(switched, aligned);
	const uint64_t back =
		is_returner ? find_next(producer->image, switches_stack, away, function->end)
			    : function->end;
	const size_t first_row = producer->rows->rows.count;

	for (struct go_steps steps = go_stack_heights(&producer->table, function);
	     go_steps_next(&steps);) {
		struct rule rule = rule_of_height(steps.value);

		if (is_one_of(function->name, injected))
			rule.flags |= RULE_INTERRUPTS;
		if (rule.kind == RULE_OFFSET &&
		    strcmp(function->name, "runtime.systemstack_switch") == 0)
			rule.kind = RULE_GO_STAND_IN;
		/* It makes another goroutine the current one, so the switch before it cannot be
		 * told. */
		if (rule.kind == RULE_OFFSET && strcmp(function->name, "runtime.execute") == 0)
			rule.kind = RULE_GO_CALLBACK;
		add_part(producer, &steps, function->start, away, rule);
		add_part(producer, &steps, away, back,
			 rule_while_away(producer, function->name, steps.value,
					 !is_returner && aligned < function->end));
		/* asmcgocall moves rsp there in ways that the heights leave out. */
		if (strcmp(function->name, "runtime.asmcgocall") == 0)
			rule = (struct rule){ .kind = RULE_UNSUPPORTED };
		add_part(producer, &steps, back, function->end, rule);
	}
	mend_epilogue(producer, first_row, (struct address_range){ away, back });
}

static void add_function(const struct go_producer *producer, const struct go_function *function)
{
	static const char *const roots[] = { "runtime.goexit", "runtime.mstart",   "runtime.rt0_go",
					     "_rt0_amd64",     "_rt0_amd64_linux", NULL };
	static const char *const trampolines[] = { "runtime.sigreturn",
						   "runtime.sigreturn__sigaction", NULL };
	const struct address_range whole = { function->start, function->end };

	if (is_one_of(function->name, roots))
		rule_rows_add(producer->rows, whole, &(struct rule){ .kind = RULE_ROOT });
	else if (is_one_of(function->name, trampolines))
		rule_rows_add(producer->rows, (struct address_range){ whole.start - 1, whole.end },
			      &(struct rule){ .kind = RULE_SIGNAL, .flags = RULE_NOT_CALLED });
	else
		add_heights(producer, function);
}

/* Where Go's table reaches, its .debug_frame would know less. */
static struct address_range add_rows(struct image *image, struct rule_rows *rows)
{
	struct go_producer producer = { image, rows };
	struct address_range covered = { 0 };
	struct go_function function;

	if (!image_is_x86_64(image) || !go_table_init(&producer.table, image))
		return covered;
	producer.goroutine_offset = find_current_goroutine_offset(image, &producer.table);
	for (uint32_t i = 0; i < producer.table.function_count; i++) {
		if (!go_table_function(&producer.table, i, &function))
			continue;
		covered = (struct address_range){ covered.start ?: function.start, function.end };
		add_function(&producer, &function);
	}
	return covered;
}

/* Only the runtime's own locks make a thread sleep. A sync.Mutex parks the goroutine. */
static bool waits_for_lock(struct lock_wait *wait)
{
	bool is_locking = false;

	for (size_t i = 0; i < wait->caller_count && !wait->taker; i++) {
		const char *function = wait->callers[i].function;

		if (is_one_of(function, (const char *const[]){ "runtime.lock2", "runtime.lock",
							       "runtime.lockWithRank", NULL }))
			is_locking = true;
		else if (is_locking)
			wait->taker = function;
	}
	return is_locking;
}

const struct runtime go_runtime = { "Go", .add_rows = add_rows, .waits_for_lock = waits_for_lock };
