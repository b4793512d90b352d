/*
 * check_code BINARY [-v]: hides the binary's unwind data, and holds the rule that analysis gives
 * against the compiler's at each instruction. Prints counts, and with -v each place that is amiss.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "runtime/runtimes.h"
#include "unwind/bare_code.h"
#include "unwind/function_bounds.h"
#include "unwind/x86/audit.h"
#include "unwind/x86/frame_shape.h"

enum outcome {
	SAME,
	MISSING,
	OTHER_CFA,
	OTHER_RBP,
	OTHER_BASE,
	THEIRS_FALSE,
	OUTCOME_COUNT
};

static const char *const outcome_names[] = { "same",	  "missing",	"other_cfa",
					     "other_rbp", "other_base", "theirs_false" };

struct label {
	uint64_t address;
	struct frame_shape shape;
};

struct checker {
	struct image *image;
	struct rule_table stated, found;
	struct table labels; /* of the function that is being checked */
	bool is_verbose;
	uint64_t counts[OUTCOME_COUNT], function_count, true_starts, false_starts;
};

static struct address_range hide_unwind_data(struct image *image, struct rule_rows *rows)
{
	(void)rows;
	return rule_table_span(image);
}

static struct rule find(struct checker *checker, uint64_t address)
{
	if (rule_table_find(&checker->found, address).kind == RULE_PENDING)
		bare_code_read(&checker->found, checker->image, &runtime_advisor, address);
	return rule_table_find(&checker->found, address);
}

/*
 * A saved register is still in itself until it is first written, and compilers say nothing when an
 * epilogue restores it. So only two slots can contradict each other.
 */
static bool is_slot(int16_t saved)
{
	return saved != REGISTER_KEPT && saved != REGISTER_LOST;
}

static enum outcome compare(const struct rule *ours, const struct rule *theirs)
{
	if (ours->kind != RULE_OFFSET && ours->kind != RULE_LOAD)
		return MISSING;
	if (ours->kind != theirs->kind || ours->base_register != theirs->base_register)
		return OTHER_BASE;
	if (ours->offset != theirs->offset || ours->addend != theirs->addend)
		return OTHER_CFA;
	if (ours->saved_rbp == REGISTER_LOST && is_slot(theirs->saved_rbp))
		return MISSING;
	return is_slot(ours->saved_rbp) && is_slot(theirs->saved_rbp) &&
			       ours->saved_rbp != theirs->saved_rbp
		       ? OTHER_RBP
		       : SAME;
}

/* How far an instruction lowers rsp, for the few kinds where that is plain. */
static int64_t plain_growth(const struct instruction *instruction)
{
	const ZydisDecodedOperand *operands = instruction->operands;
	const ZydisMnemonic mnemonic = instruction->decoded.mnemonic;

	if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_PUSHFQ)
		return 8;
	if (mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_POPFQ)
		return -8;
	if ((mnemonic != ZYDIS_MNEMONIC_SUB && mnemonic != ZYDIS_MNEMONIC_ADD) ||
	    operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER ||
	    operands[0].reg.value != ZYDIS_REGISTER_RSP ||
	    operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return 0;
	return mnemonic == ZYDIS_MNEMONIC_SUB ? operands[1].imm.value.s : -operands[1].imm.value.s;
}

static bool is_by_rsp(const struct rule *rule)
{
	return (rule->kind == RULE_OFFSET || rule->kind == RULE_LOAD) &&
	       rule->base_register == DWARF_RSP;
}

/* With no help from the analysis: whether one instruction shows that the unwind data is false. */
static bool contradicts_itself(struct checker *checker, struct address_range function)
{
	struct instruction instruction;

	for (uint64_t at = function.start;
	     at < function.end && instruction_decode(checker->image, at, &instruction);
	     at = instruction.next) {
		const struct rule before = rule_table_find(&checker->stated, at);
		const struct rule after = rule_table_find(
			&checker->stated,
			instruction_is_jump(&instruction) ? instruction.target : instruction.next);
		const int64_t growth = plain_growth(&instruction);

		if (is_by_rsp(&before) && instruction.decoded.mnemonic == ZYDIS_MNEMONIC_RET &&
		    before.offset != 8)
			return true;
		if (growth > 0 && before.kind == RULE_OFFSET && before.base_register == DWARF_RBP &&
		    after.base_register == DWARF_RBP && after.offset != before.offset)
			return true;
		if ((growth || instruction_is_jump(&instruction)) && is_by_rsp(&before) &&
		    is_by_rsp(&after) && instruction.next < function.end &&
		    after.kind == before.kind && after.offset != before.offset + growth)
			return true;
	}
	return false;
}

/*
 * Two rules by different registers may both be true. This follows the registers down the page and
 * along forward jumps, and starts again from our rule where that is not enough.
 */
static void follow(struct checker *checker, const struct instruction *instruction,
		   struct frame_shape *shape)
{
	const struct op op = op_of(instruction);
	const struct rule next = find(checker, instruction->next);
	struct label *label;

	frame_shape_apply(shape, &op, 0);
	if (op_jumps(&op) && instruction->target > op.address &&
	    (label = table_add(&checker->labels, &instruction->target, NULL)))
		label->shape = *shape;
	label = table_find(&checker->labels, &instruction->next);
	if (label && (!op_goes_on(&op) || op.kind == OP_FILLER))
		*shape = label->shape;
	if (next.kind != RULE_NONE && !frame_shape_bears_out(shape, &next) &&
	    !frame_shape_of_rule(&next, shape))
		*shape = (struct frame_shape){ 0 };
}

static void check_instructions(struct checker *checker, struct address_range function)
{
	struct instruction instruction;
	enum outcome last = SAME;
	struct frame_shape shape = frame_shape_at_entry();
	bool may_be_padding = false;
	int is_false = -1; /* until it matters */

	for (uint64_t at = function.start;
	     at < function.end && instruction_decode(checker->image, at, &instruction);
	     follow(checker, &instruction, &shape), at = instruction.next) {
		const struct rule theirs = rule_table_find(&checker->stated, at);

		if (may_be_padding && skip_padding(checker->image, at, at + 1) != at)
			continue;
		may_be_padding = !instruction_falls_through(&instruction) ||
				 instruction_is_call(&instruction);
		if (theirs.origin != ORIGIN_UNWIND_DATA ||
		    (theirs.kind != RULE_OFFSET && theirs.kind != RULE_LOAD))
			continue;

		const struct rule ours = find(checker, at);
		enum outcome outcome = compare(&ours, &theirs);

		if (outcome == OTHER_BASE && frame_shape_bears_out(&shape, &ours) &&
		    frame_shape_bears_out(&shape, &theirs))
			outcome = SAME;
		if (outcome > MISSING && is_false < 0)
			is_false = contradicts_itself(checker, function);
		if (outcome > MISSING && is_false)
			outcome = THEIRS_FALSE;
		checker->counts[outcome]++;
		if (checker->is_verbose && outcome != last && outcome != SAME)
			printf("%s at %" PRIx64 " in %" PRIx64
			       ": ours r%u%+d rbp %d, theirs r%u%+d rbp %d\n",
			       outcome_names[outcome], at, function.start, ours.base_register,
			       ours.offset, ours.saved_rbp, theirs.base_register, theirs.offset,
			       theirs.saved_rbp);
		last = outcome;
	}
}

static void check_bounds(struct checker *checker, struct address_range function)
{
	const range_list *found = image_found_functions(checker->image);
	const size_t first = sorted_count_below(found->items, found->count, start, function.start);
	const size_t count =
		sorted_count_below(found->items, found->count, start, function.end) - first;
	const bool has_start = count && found->items[first].start == function.start;

	/* Stubs have rules of their own, and one entry for them all. */
	if (!count && find(checker, function.start).origin == ORIGIN_ABI)
		return;
	checker->function_count++;
	checker->true_starts += has_start;
	checker->false_starts += count - has_start;
	if (checker->is_verbose && !has_start)
		printf("no_start at %" PRIx64 "\n", function.start);
	if (checker->is_verbose && count > has_start)
		printf("false_start at %" PRIx64 " in %" PRIx64 "\n",
		       found->items[first + has_start].start, function.start);
}

int main(int argc, char **argv)
{
	static struct checker checker;
	struct function_bounds bounds;
	struct error err;

	if (argc < 2 || image_open(open(argv[1], O_RDONLY | O_CLOEXEC), &checker.image, &err) < 0 ||
	    !rule_table_build(&checker.stated, checker.image, &runtime_advisor) ||
	    !rule_table_build(&checker.found, checker.image,
			      &(struct rule_advisor){ hide_unwind_data }) ||
	    !function_bounds_init(&bounds, checker.image))
		return 1;
	checker.labels = TABLE_OF(struct label, address);
	checker.is_verbose = argc > 2;
	array_for_each(function, &bounds.ranges) {
		table_deinit(&checker.labels);
		check_instructions(&checker, *function);
		check_bounds(&checker, *function);
	}
	array_for_each(function, &bounds.ranges)
		if (audit_function(&checker.stated, checker.image, *function) && checker.is_verbose)
			printf("corrected in %" PRIx64 "\n", function->start);
	printf("corrected=%u ", checker.stated.correction_count);
	for (int i = 0; i < OUTCOME_COUNT; i++)
		printf("%s=%" PRIu64 " ", outcome_names[i], checker.counts[i]);
	printf("functions=%" PRIu64 " true_starts=%" PRIu64 " false_starts=%" PRIu64 "\n",
	       checker.function_count, checker.true_starts, checker.false_starts);
	return 0;
}
