#include "capture/probe_address.h"

#include <gelf.h>
#include <inttypes.h>

#include "base/text.h"
#include "binary/symbol_table.h"
#include "capture/probe_function.h"
#include "runtime/go/go_table.h"
#include "unwind/function_bounds.h"
#include "unwind/x86/op.h"

#define FUNCTION_SIZE_MAX ((uint64_t)16 << 20)

/* Decodes along every path from a function's start, since bytes off those paths may be data. */
struct survey {
	struct image *image;
	struct address_range function;
	uint8_t *lengths; /* for each byte: of the instruction that starts there, or 0 */
	ARRAY(uint64_t) pending;
	bool has_indirect_jump, may_hold_data, out_of_memory;
};

static void survey_deinit(struct survey *survey)
{
	free(survey->lengths);
	array_deinit(&survey->pending);
}

static bool is_inside(const struct survey *survey, uint64_t address)
{
	return address >= survey->function.start && address < survey->function.end;
}

static uint8_t *length_at(const struct survey *survey, uint64_t address)
{
	return &survey->lengths[address - survey->function.start];
}

static bool points_into_body(const struct survey *survey, const struct instruction *instruction)
{
	for (int i = 0; i < instruction->decoded.operand_count_visible; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];
		uint64_t address = 0;

		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
			address = operand->mem.disp.value +
				  (operand->mem.base == ZYDIS_REGISTER_RIP ? instruction->next : 0);
		else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && !instruction->target)
			address = operand->imm.value.u;
		if (address != survey->function.start && is_inside(survey, address))
			return true;
	}
	return false;
}

/* Notes one instruction and where it jumps. Returns whether the one after it can run next. */
static bool note(struct survey *survey, const struct instruction *instruction)
{
	const uint64_t target = instruction->target;
	/* Assembly calls over a string or a table to learn its address. */
	const bool skips_data = instruction_is_call(instruction) && target > instruction->next &&
				is_inside(survey, target);

	*length_at(survey, instruction->address) = instruction->decoded.length;
	survey->has_indirect_jump |= instruction_is_jump(instruction) && !target;
	survey->may_hold_data |= skips_data || points_into_body(survey, instruction);
	if (is_inside(survey, target))
		survey->out_of_memory |= !array_push(&survey->pending, target);
	return instruction_falls_through(instruction) && !skips_data;
}

static void follow_paths(struct survey *survey, uint64_t start)
{
	struct instruction instruction;

	survey->out_of_memory |= !array_push(&survey->pending, start);
	while (survey->pending.count)
		for (uint64_t at = survey->pending.items[--survey->pending.count];
		     is_inside(survey, at) && !*length_at(survey, at) &&
		     instruction_decode(survey->image, at, &instruction) &&
		     note(survey, &instruction);)
			at = instruction.next;
}

/* The start of an instruction that holds the address as a later byte, or 0. */
static uint64_t instruction_around(const struct survey *survey, uint64_t address)
{
	for (uint64_t back = 1; back < ZYDIS_MAX_INSTRUCTION_LENGTH; back++)
		if (is_inside(survey, address - back) && *length_at(survey, address - back) > back)
			return address - back;
	return 0;
}

/*
 * No path shows the cases of a switch, or a catch. They count if the whole function reads as one
 * run of instructions that all its jumps agree with, and nothing in it looks like a use of data.
 */
static bool add_rest(struct survey *survey)
{
	for (uint64_t at = survey->function.start; at != survey->function.end;
	     at += *length_at(survey, at)) {
		if (!is_inside(survey, at))
			return false;
		follow_paths(survey, at);
		if (!*length_at(survey, at))
			return false;
	}
	for (uint64_t at = survey->function.start; at < survey->function.end; at++)
		if (*length_at(survey, at) && instruction_around(survey, at))
			return false;
	return !survey->may_hold_data;
}

static bool find_by_symbol(struct image *names, uint64_t address, struct address_range *function)
{
	const struct image_symbol *symbols;
	const size_t count = image_symbols(names, &symbols);
	const struct image_symbol *symbol = symbol_before(symbols, count, address);

	if (!symbol || (address >= symbol->end && symbol->end != symbol->start))
		return false;
	/* Without a size, only the paths from its start tell what belongs to it. */
	*function = (struct address_range){ symbol->start, MAX(symbol->end, address + 1) };
	return symbol->end != symbol->start;
}

/* Leaves `function` empty if none is known. False when memory runs out. */
static bool find_function(struct image *image, const char *path, uint64_t address,
			  struct address_range *function)
{
	AUTO(function_bounds_deinit) struct function_bounds bounds = { 0 };
	struct go_function in_go;
	struct go_table table;

	if (find_by_symbol(image, address, function))
		return true;
	if (!function_bounds_init(&bounds, image))
		return false;
	if (function_bounds_find(&bounds, address)) {
		*function = *function_bounds_find(&bounds, address);
	} else if (go_table_init(&table, image) && go_table_find(&table, address, &in_go)) {
		*function = (struct address_range){ in_go.start, in_go.end };
	} else {
		AUTO(debug_file_deinit) struct debug_file debug = probe_debug_file(image, path);

		if (debug.image)
			find_by_symbol(debug.image, address, function);
	}
	return true;
}

static int refuse_unknown(const char *path, uint64_t address, struct error *err)
{
	return error_set(
		err, -EINVAL,
		"no instruction is known to start at 0x%" PRIx64
		" in %s, so a probe there could corrupt the program; probe the start of a function",
		address, text_file_name(path));
}

int probe_address_check(struct image *image, const char *path, uint64_t address, struct error *err)
{
	AUTO(survey_deinit) struct survey survey = { image };

	if (!find_function(image, path, address, &survey.function))
		return error_no_memory(err);

	const uint64_t size = survey.function.end - survey.function.start;

	if (size && address == survey.function.start)
		return 0;
	if (!is_inside(&survey, address) || size > FUNCTION_SIZE_MAX ||
	    gelf_getclass(image_elf(image)) != ELFCLASS64)
		return refuse_unknown(path, address, err);
	survey.lengths = calloc(size, 1);
	if (!survey.lengths)
		return error_no_memory(err);
	follow_paths(&survey, survey.function.start);

	const bool is_known = *length_at(&survey, address) ||
			      instruction_around(&survey, address) ||
			      (survey.has_indirect_jump && add_rest(&survey));
	const uint64_t around = instruction_around(&survey, address);

	if (survey.out_of_memory)
		return error_no_memory(err);
	if (!is_known)
		return refuse_unknown(path, address, err);
	if (around)
		return error_set(
			err, -EINVAL,
			"0x%" PRIx64
			" lies inside an instruction of %s, where a probe would corrupt the program; probe its start, 0x%" PRIx64,
			address, text_file_name(path), around);
	return 0;
}

static bool accesses(const struct instruction *instruction, uint64_t address)
{
	for (int i = 0; i < instruction->decoded.operand_count_visible; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    operand->mem.type == ZYDIS_MEMOP_TYPE_MEM &&
		    operand->mem.base == ZYDIS_REGISTER_RIP &&
		    address - instruction->next - operand->mem.disp.value < operand->size / 8U)
			return true;
	}
	return false;
}

static bool is_read_as_data(const struct survey *survey, uint64_t address)
{
	struct instruction instruction;

	for (uint64_t at = survey->function.start; at < survey->function.end; at++)
		if (*length_at(survey, at) && instruction_decode(survey->image, at, &instruction) &&
		    accesses(&instruction, address))
			return true;
	return false;
}

/* Every path is of valid instructions, and ends before the next symbol or makes a call. */
static bool reads_as_code(const struct survey *survey)
{
	struct instruction instruction, target;
	bool runs_astray = !*survey->lengths, makes_call = false;

	for (uint64_t at = survey->function.start; at < survey->function.end; at++) {
		if (!*length_at(survey, at) || !instruction_decode(survey->image, at, &instruction))
			continue;
		if (op_of(&instruction).kind == OP_INVALID ||
		    (instruction.target &&
		     !instruction_decode(survey->image, instruction.target, &target)))
			return false;
		makes_call |= instruction_is_call(&instruction) && instruction.target;
		runs_astray |= instruction_falls_through(&instruction) &&
			       !(is_inside(survey, instruction.next) &&
				 *length_at(survey, instruction.next));
	}
	return !runs_astray || makes_call;
}

/* Assembly names its tables just as it names its functions, and keeps some inside them. */
static int check_for_data(struct image *image, const char *path, uint64_t address,
			  struct error *err)
{
	AUTO(survey_deinit) struct survey survey = { image };
	const struct image_symbol *symbols;
	const size_t count = image_symbols(image, &symbols);
	const struct image_symbol *symbol = symbol_before(symbols, count, address);

	if (!find_function(image, path, address, &survey.function))
		return error_no_memory(err);

	const bool is_bare_label = symbol && symbol->start == address && symbol->end == address &&
				   survey.function.start == address &&
				   survey.function.end == address + 1;

	if (is_bare_label)
		survey.function.end =
			MIN(symbol + 1 < symbols + count ? symbol[1].start : UINT64_MAX,
			    address + FUNCTION_SIZE_MAX);
	else if (survey.function.start == address)
		return 0;

	const uint64_t size = survey.function.end - survey.function.start;

	if (!is_inside(&survey, address) || size > FUNCTION_SIZE_MAX)
		return 0;
	survey.lengths = calloc(size, 1);
	if (survey.lengths)
		follow_paths(&survey, survey.function.start);
	if (!survey.lengths || survey.out_of_memory)
		return error_no_memory(err);
	if (is_bare_label ? !reads_as_code(&survey) : is_read_as_data(&survey, address))
		return refuse_unknown(path, address, err);
	return 0;
}

int probe_entry_check(struct image *image, const char *path, uint64_t address, struct error *err)
{
	struct instruction first;

	if (gelf_getclass(image_elf(image)) != ELFCLASS64)
		return 0;
	/* The kernel steps over it with the trap flag set, and a later popf would set that again.
	 */
	if (instruction_decode(image, address, &first) &&
	    (first.decoded.mnemonic == ZYDIS_MNEMONIC_PUSHFQ ||
	     first.decoded.mnemonic == ZYDIS_MNEMONIC_PUSHF))
		return error_set(
			err, -EINVAL,
			"0x%" PRIx64
			" in %s saves the flags, where a probe would corrupt the program; probe the next instruction, 0x%" PRIx64,
			address, text_file_name(path), first.next);
	return check_for_data(image, path, address, err);
}

bool probe_code_read(struct probe_code *code, struct image *image, const char *path,
		     uint64_t address)
{
	AUTO(survey_deinit) struct survey survey = { image };

	*code = (struct probe_code){ 0 };
	if (!find_function(image, path, address, &survey.function))
		return false;

	const uint64_t size = survey.function.end - survey.function.start;

	if (!is_inside(&survey, address) || size > FUNCTION_SIZE_MAX ||
	    gelf_getclass(image_elf(image)) != ELFCLASS64)
		return true;
	survey.lengths = calloc(size, 1);
	if (!survey.lengths)
		return false;
	follow_paths(&survey, survey.function.start);
	code->is_whole = add_rest(&survey);
	if (!code->is_whole) {
		memset(survey.lengths, 0, size);
		follow_paths(&survey, survey.function.start);
		follow_paths(&survey, address);
	}
	/* A jump may lead into the middle of an instruction, past its prefix. */
	for (uint64_t at = survey.function.end; at-- > survey.function.start;)
		if (instruction_around(&survey, at))
			*length_at(&survey, at) = 0;
	code->function = survey.function;
	code->lengths = take_pointer(survey.lengths);
	return !survey.out_of_memory;
}
