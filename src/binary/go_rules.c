#include "binary/go_rules.h"

#include <string.h>

#include "binary/go_table.h"
#include "binary/instruction.h"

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
			      .flags = RULE_IS_CFI | RULE_KEEPS_FP,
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

/* Whether the instruction gives rsp a value that the stack heights do not describe. */
static bool switches_stack(const struct instruction *instruction)
{
	return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_MOV &&
	       instruction->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       instruction->operands[0].reg.value == ZYDIS_REGISTER_RSP;
}

static uint64_t first_switch(struct image *image, const struct go_function *function)
{
	struct instruction instruction;

	for (uint64_t at = function->start;
	     at < function->end && instruction_decode(image, at, &instruction);
	     at = instruction.next)
		if (switches_stack(&instruction))
			return instruction.next;
	return function->end;
}

/* The rule from where a function has moved to another stack. */
static struct rule rule_after_switch(const struct go_producer *producer,
				     const struct go_function *function)
{
	static const char *const lenders[] = { "runtime.systemstack", "runtime.asmcgocall",
					       "runtime.morestack", NULL };
	static const char *const vdso_callers[] = { "runtime.nanotime1", "runtime.walltime",
						    "runtime.walltime1", "time.now", NULL };
	static const char *const starters[] = { "runtime.mcall", "runtime.clone", NULL };
	struct rule rule = rule_of_height(8);

	if (is_one_of(function->name, lenders) && producer->goroutine_offset)
		return (struct rule){ .kind = RULE_GO_SWITCH,
				      .offset = producer->goroutine_offset };
	if (is_one_of(function->name, starters))
		return (struct rule){ .kind = RULE_ROOT };
	if (!is_one_of(function->name, vdso_callers))
		return (struct rule){ .kind = RULE_UNSUPPORTED };
	rule.base_register = DWARF_RBP;
	return rule;
}

static void add_function(const struct go_producer *producer, const struct go_function *function)
{
	static const char *const roots[] = { "runtime.goexit", "runtime.mstart", "runtime.rt0_go",
					     NULL };
	static const char *const injected[] = { "runtime.asyncPreempt", "runtime.sigpanic", NULL };
	static const char *const trampolines[] = { "runtime.sigreturn",
						   "runtime.sigreturn__sigaction", NULL };
	const struct address_range whole = { function->start, function->end };

	if (is_one_of(function->name, roots)) {
		rule_rows_add(producer->rows, whole, &(struct rule){ .kind = RULE_ROOT });
		return;
	}
	if (is_one_of(function->name, trampolines)) {
		rule_rows_add(producer->rows, (struct address_range){ whole.start - 1, whole.end },
			      &(struct rule){ .kind = RULE_SIGNAL, .flags = RULE_NOT_CALLED });
		return;
	}

	const uint64_t end = function->flags & GO_WRITES_SP
				     ? first_switch(producer->image, function)
				     : whole.end;
	const struct rule switched = rule_after_switch(producer, function);

	for (struct go_steps steps = go_stack_heights(&producer->table, function);
	     go_steps_next(&steps);) {
		struct rule rule = rule_of_height(steps.value);

		if (is_one_of(function->name, injected))
			rule.flags |= RULE_INTERRUPTS;
		rule_rows_add(producer->rows,
			      (struct address_range){ steps.start, MIN(steps.end, end) }, &rule);
		/* With the frame gone, a function that had one is back on its own stack. */
		rule_rows_add(producer->rows,
			      (struct address_range){ MAX(steps.start, end), steps.end },
			      switched.kind == RULE_OFFSET && !steps.value ? &rule : &switched);
	}
}

struct address_range go_rules_add_rows(struct image *image, struct rule_rows *rows)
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
