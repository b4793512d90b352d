/*
 * The general analysis gives up on much of this code: callees pop their arguments, frames are left
 * by jumps, and return addresses pass through registers. But every caller keeps rbp, so all that
 * matters is whether a builtin has its own frame, and if not where its return address is.
 */
#include "runtime/v8/builtins.h"

#include <string.h>

#include "base/scope.h"
#include "runtime/v8/study.h"
#include "unwind/fde.h"
#include "unwind/x86/instruction.h"

#define MIN_SIZE (512 << 10)
#define MAX_SIZE (16 << 20)
#define BUILTIN_ALIGNMENT 32
#define TRAP 0xcc

enum form {
	FORM_UNSEEN,
	FORM_OPERAND, /* not the first byte of its instruction */
	FORM_FRAMED,
	FORM_FRAMELESS,
	FORM_POPPED, /* the return address is in `holder` */
	FORM_LOST,
};

/* The stack before an instruction runs. */
struct shape {
	uint8_t form;
	uint8_t words;	/* on the stack, with the return address; 0 if unknown */
	uint8_t holder; /* a register, by DWARF number */
};

struct visit {
	uint32_t offset;
	struct shape shape;
};

typedef ARRAY(struct visit) visit_list;

struct reader {
	uint8_t *bytes;
	uint32_t size;
	struct shape *shapes; /* for each byte */
	visit_list waiting, lost, seen;
	struct shape better_start; /* what the code shows that the trace should have started with */
	bool out_of_memory;
};

static const struct shape called = { FORM_FRAMELESS, 1 }, framed = { FORM_FRAMED };

static void note_function(void *context, const struct fde *fde)
{
	(void)array_push((range_list *)context, fde->range);
}

static int compare_starts(const void *a, const void *b)
{
	const struct address_range *left = a, *right = b;

	return COMPARE(left->start, right->start);
}

/* They are the longest stretch of code without unwind data. */
static struct address_range find_builtins(struct image *image)
{
	AUTO_ARRAY range_list functions = { 0 };
	struct address_range longest = { 0 };

	fde_visit_image(image, note_function, &functions);
	array_sort(&functions, compare_starts);
	for (size_t i = 1; i < functions.count; i++) {
		const struct address_range gap = { functions.items[i - 1].end,
						   functions.items[i].start };
		const uint64_t size = gap.end - gap.start;

		if (size >= MIN_SIZE && size <= MAX_SIZE && size > longest.end - longest.start &&
		    image_has_code_at(image, gap.start + size / 2))
			longest = gap;
	}
	return longest;
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister which)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == which;
}

/* By DWARF number, or GENERAL_REGISTERS for any other operand. */
static uint8_t register_number(const ZydisDecodedOperand *operand)
{
	static const uint8_t first_eight[] = { DWARF_RAX, DWARF_RCX, DWARF_RDX, DWARF_RBX,
					       DWARF_RSP, DWARF_RBP, DWARF_RSI, DWARF_RDI };

	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return GENERAL_REGISTERS;

	const unsigned index =
		ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) -
		ZYDIS_REGISTER_RAX;

	return index < COUNT_OF(first_eight) ? first_eight[index] : MIN(index, GENERAL_REGISTERS);
}

static struct shape grow(struct shape shape, int64_t bytes)
{
	const int64_t words = shape.words + bytes / 8;

	shape.words = shape.words && words > 0 && words <= UINT8_MAX ? words : 0;
	if (shape.form == FORM_FRAMELESS && !shape.words)
		shape.form = FORM_LOST;
	return shape;
}

static struct shape drop_frame(struct reader *reader, struct shape shape, uint8_t words)
{
	if (shape.form == FORM_FRAMELESS)
		reader->better_start = framed;
	return (struct shape){ words ? FORM_FRAMELESS : FORM_LOST, words };
}

static struct shape after_rsp_write(struct shape shape, const struct instruction *instruction)
{
	const ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
	const ZydisDecodedOperand *from = &instruction->operands[1];

	if (mnemonic == ZYDIS_MNEMONIC_MOV && is_register(from, ZYDIS_REGISTER_RBP))
		return (struct shape){ FORM_FRAMED, 2 };
	if (mnemonic == ZYDIS_MNEMONIC_SUB && from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return grow(shape, from->imm.value.s);
	if (mnemonic == ZYDIS_MNEMONIC_ADD && from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		return grow(shape, -from->imm.value.s);
	return grow(shape, INT32_MAX);
}

static struct shape after_rbp_write(struct reader *reader, struct shape shape,
				    const struct instruction *instruction)
{
	const ZydisDecodedOperand *from = &instruction->operands[1];

	if (is_register(from, ZYDIS_REGISTER_RSP))
		return (struct shape){ FORM_FRAMED, 2 };
	/* Before a tail call, the caller's rbp is loaded while the frame is still there. */
	if (from->type == ZYDIS_OPERAND_TYPE_MEMORY && from->mem.base == ZYDIS_REGISTER_RBP)
		return drop_frame(reader, shape, shape.words);
	return (struct shape){ FORM_LOST };
}

static struct shape after_push(struct reader *reader, struct shape shape, uint8_t number)
{
	if (shape.form == FORM_POPPED && number == shape.holder)
		return called;
	/* Baseline code calls a builtin to build its frame. That lays its own return address aside.
	 */
	if (shape.form == FORM_POPPED && number == DWARF_RBP)
		reader->better_start = grow(called, 8);
	return grow(shape, 8);
}

static struct shape after_pop(struct reader *reader, struct shape shape, uint8_t number)
{
	if (number == DWARF_RBP && (shape.form != FORM_FRAMELESS || shape.words == 1))
		return drop_frame(reader, shape, 1);
	if (shape.form == FORM_FRAMELESS && shape.words == 1 && number < GENERAL_REGISTERS)
		return (struct shape){ FORM_POPPED, 0, number };
	return grow(shape, -8);
}

static struct shape shape_after(struct reader *reader, struct shape shape,
				const struct instruction *instruction)
{
	const ZydisDecodedOperand *first = &instruction->operands[0];
	const uint8_t number =
		instruction->decoded.operand_count ? register_number(first) : GENERAL_REGISTERS;

	switch (instruction->decoded.mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
		return after_push(reader, shape, number);
	case ZYDIS_MNEMONIC_POP:
		return after_pop(reader, shape, number);
	case ZYDIS_MNEMONIC_LEAVE:
		return drop_frame(reader, shape, 1);
	case ZYDIS_MNEMONIC_CALL:
		return shape.form == FORM_FRAMED ? framed : shape;
	default:
		break;
	}
	if (number == GENERAL_REGISTERS || !(first->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
		return shape;
	if (number == DWARF_RBP)
		return after_rbp_write(reader, shape, instruction);
	if (number == DWARF_RSP && is_register(&instruction->operands[1], ZYDIS_REGISTER_RBP))
		drop_frame(reader, shape, 0);
	if (number == DWARF_RSP)
		return after_rsp_write(shape, instruction);
	/* Once it has moved the stack down for more arguments, a builtin looks for their end. */
	if (shape.form == FORM_LOST && instruction->decoded.mnemonic == ZYDIS_MNEMONIC_LEA &&
	    instruction->operands[1].mem.base == ZYDIS_REGISTER_RSP && number == DWARF_R8)
		return called;
	if (shape.form == FORM_POPPED && number == shape.holder)
		return (struct shape){ FORM_LOST };
	return shape;
}

/* Each builtin is aligned, and at least one trap follows it. */
static bool may_start_builtin(const struct reader *reader, uint64_t offset)
{
	return offset % BUILTIN_ALIGNMENT == 0 && offset && reader->bytes[offset - 1] == TRAP;
}

static void wait_for(struct reader *reader, uint64_t offset, struct shape shape)
{
	visit_list *list = shape.form == FORM_LOST ? &reader->lost : &reader->waiting;

	if (offset < reader->size &&
	    (shape.form == FORM_FRAMED || !may_start_builtin(reader, offset)))
		reader->out_of_memory |= !array_push(list, ((struct visit){ offset, shape }));
}

/* Follows the code as long as it falls through. */
static void follow(struct reader *reader, struct visit at)
{
	struct instruction instruction;

	while (at.offset < reader->size && reader->shapes[at.offset].form == FORM_UNSEEN &&
	       reader->bytes[at.offset] != TRAP &&
	       instruction_decode_bytes(reader->bytes + at.offset, reader->size - at.offset,
					at.offset, &instruction)) {
		reader->shapes[at.offset] = at.shape;
		for (uint32_t i = at.offset + 1; i < instruction.next; i++)
			if (reader->shapes[i].form == FORM_UNSEEN)
				reader->shapes[i].form = FORM_OPERAND;
		reader->out_of_memory |= !array_push(&reader->seen, at);
		at.shape = shape_after(reader, at.shape, &instruction);
		if (instruction_is_jump(&instruction) && instruction.target)
			wait_for(reader, instruction.target, at.shape);
		if (!instruction_falls_through(&instruction))
			return;
		at.offset = instruction.next;
		/* Another way to the same code may know more, so this one comes last. */
		if (at.shape.form == FORM_LOST) {
			wait_for(reader, at.offset, at.shape);
			return;
		}
		/* Only code with a frame calls what throws. */
		if (instruction_is_call(&instruction) && at.shape.form == FORM_FRAMELESS &&
		    at.offset < reader->size && reader->bytes[at.offset] == TRAP)
			reader->better_start = framed;
	}
	if (at.offset < reader->size && reader->shapes[at.offset].form == FORM_FRAMED &&
	    at.shape.form == FORM_FRAMELESS)
		reader->better_start = framed;
}

static void trace(struct reader *reader, uint32_t start, struct shape shape)
{
	reader->seen.count = 0;
	reader->better_start.form = FORM_UNSEEN;
	follow(reader, (struct visit){ start, shape });
	while (reader->waiting.count || reader->lost.count) {
		visit_list *list = reader->waiting.count ? &reader->waiting : &reader->lost;

		follow(reader, list->items[--list->count]);
	}
}

/* Code that only a table or an exception leads to may start with a frame, and soon shows that. */
static void read_from(struct reader *reader, uint32_t start)
{
	trace(reader, start, called);
	if (reader->better_start.form == FORM_UNSEEN)
		return;
	array_for_each(visit, &reader->seen)
		reader->shapes[visit->offset].form = FORM_UNSEEN;
	trace(reader, start, reader->better_start);
}

static struct rule rule_of(struct shape shape)
{
	const struct rule by_rsp = { RULE_OFFSET, ORIGIN_ANALYSIS, RULE_KEEPS_FP, 8 * shape.words,
				     DWARF_RSP };
	struct rule popped = by_rsp;

	popped.flags |= RULE_RETURN_IN_REGISTER;
	popped.extra_register = shape.holder;
	if (shape.form == FORM_FRAMED)
		return (struct rule){ RULE_OFFSET,
				      ORIGIN_ABI,
				      RULE_KEEPS_FP,
				      16,
				      DWARF_RBP,
				      .saved_rbp = -16,
				      .saved_rbx = REGISTER_LOST };
	if (shape.form == FORM_FRAMELESS)
		return by_rsp;
	return shape.form == FORM_POPPED ? popped : (struct rule){ .kind = RULE_NONE };
}

/*
 * The frames that replace an optimized one return to the starts of builtins. A return address takes
 * the rule of the byte before it, so that is given to the trap there.
 */
static struct rule rule_before_builtin(void)
{
	struct rule rule = rule_of(framed);

	rule.flags |= RULE_NOT_CALLED;
	return rule;
}

static void add_rows(const struct reader *reader, struct address_range range, uint64_t base,
		     struct rule_rows *rows)
{
	struct rule rule = { .kind = RULE_NONE };
	uint64_t start = range.start;

	for (uint32_t i = range.start - base; i < reader->size; i++) {
		const bool is_before_builtin =
			reader->shapes[i].form == FORM_UNSEEN && i + 1 < reader->size &&
			reader->bytes[i + 1] != TRAP && may_start_builtin(reader, i + 1);

		if (reader->shapes[i].form <= FORM_OPERAND && !is_before_builtin)
			continue;

		const struct rule next =
			is_before_builtin ? rule_before_builtin() : rule_of(reader->shapes[i]);

		if (memcmp(&next, &rule, sizeof(rule)) == 0)
			continue;
		rule_rows_add(rows, (struct address_range){ start, base + i }, &rule);
		start = base + i;
		rule = next;
	}
	rule_rows_add(rows, (struct address_range){ start, range.end }, &rule);
}

struct address_range v8_add_builtin_rows(struct image *image, struct rule_rows *rows)
{
	const struct address_range range =
		v8_is_in(image) ? find_builtins(image) : (struct address_range){ 0 };

	if (!range.end)
		return range;

	const uint64_t base = range.start & -(uint64_t)BUILTIN_ALIGNMENT, size = range.end - base;
	AUTO_FREE uint8_t *bytes = malloc(size);
	AUTO_FREE struct shape *shapes = calloc(size, sizeof(*shapes));
	struct reader reader = { bytes, bytes && shapes ? image_read(image, base, bytes, size) : 0,
				 shapes, .out_of_memory = !bytes || !shapes };

	for (uint32_t i = 0; i < reader.size; i += BUILTIN_ALIGNMENT)
		if (may_start_builtin(&reader, i))
			read_from(&reader, i);
	for (uint32_t i = 0; i < reader.size; i++)
		if (shapes[i].form == FORM_UNSEEN && bytes[i] != TRAP)
			read_from(&reader, i);
	add_rows(&reader, range, base, rows);
	rows->out_of_memory |= reader.out_of_memory;
	array_deinit(&reader.waiting);
	array_deinit(&reader.lost);
	array_deinit(&reader.seen);
	return range;
}

struct address_range v8_find_interpreter(struct image *image)
{
	/* call *%rcx; mov -0x20(%rbp), %r12 */
	static const uint8_t call[] = { 0xff, 0xd1, 0x4c, 0x8b, 0x65, 0xe0 };
	const struct address_range range = find_builtins(image);
	AUTO_FREE uint8_t *bytes = malloc(range.end - range.start + 1);
	const uint8_t *found =
		bytes ? memmem(bytes,
			       image_read(image, range.start, bytes, range.end - range.start), call,
			       sizeof(call))
		      : NULL;

	if (!found)
		return (struct address_range){ 0 };
	return (struct address_range){ range.start + (found - bytes),
				       range.start + (found - bytes) + 2 };
}
