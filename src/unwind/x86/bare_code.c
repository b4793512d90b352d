#include "unwind/x86/bare_code.h"

#include <string.h>

#include "base/cursor.h"
#include "base/text.h"
#include "unwind/x86/function_flow.h"

/* Bounds the time that one binary can take. Beyond it, code is left without rules. */
#define MAX_INSTRUCTIONS 4000000
/* Of a browser, that would still be only a small part, and not worth the samples that it costs. */
#define HOPELESS_SIZE (32 << 20)
#define MAX_HOPELESS_INSTRUCTIONS 20000

enum byte_state {
	BYTE_FREE,
	BYTE_ENTRY, /* free, and the start of a function */
	BYTE_TAKEN,
};

/* A run of code with no unwind data. */
struct gap {
	struct address_range range;
	uint8_t *states; /* one for each byte */
};

struct entry {
	uint64_t start, end;
	uint8_t origin; /* of all its rules */
	bool is_certain;
	bool keeps_frame_pointer; /* whatever its instructions show */
};

struct survey {
	struct image *image;
	struct rule_rows *rows;
	ARRAY(struct gap) gaps;
	uint64_t gap_size;
	ARRAY(struct entry) entries;
	struct function_flow flow;
};

static int compare_with_gap(const void *key, const void *item)
{
	const uint64_t address = *(const uint64_t *)key;
	const struct gap *gap = item;

	return (address >= gap->range.end) - (address < gap->range.start);
}

static uint8_t *state_at(const struct survey *survey, uint64_t address)
{
	const struct gap *gap = bsearch(&address, survey->gaps.items, survey->gaps.count,
					sizeof(*gap), compare_with_gap);

	return gap ? &gap->states[address - gap->range.start] : NULL;
}

static bool is_free(const void *context, uint64_t address)
{
	const uint8_t *state = state_at(context, address);

	return state && *state == BYTE_FREE;
}

static void take(struct survey *survey, struct address_range range, const struct rule *rule)
{
	for (uint64_t address = range.start; address < range.end; address++) {
		uint8_t *state = state_at(survey, address);

		if (state)
			*state = BYTE_TAKEN;
	}
	rule_rows_add(survey->rows, range, rule);
}

/* Most gaps are the filler between two functions, which is quicker to see than to decode. */
static bool is_filler(struct image *image, struct address_range range)
{
	static const uint8_t filler[] = { 0x00, 0x0f, 0x1f, 0x2e, 0x40, 0x44,
					  0x66, 0x80, 0x84, 0x90, 0xcc };
	uint8_t bytes[64];

	if (range.end - range.start > sizeof(bytes))
		return false;

	const size_t size = image_read(image, range.start, bytes, range.end - range.start);

	for (size_t i = 0; i < size; i++)
		if (!memchr(filler, bytes[i], sizeof(filler)))
			return false;
	return true;
}

static void add_gap(struct survey *survey, uint64_t start, uint64_t end)
{
	const struct address_range range = { start, end };

	if (start >= end || is_filler(survey->image, range))
		return;

	uint8_t *states = calloc(end - start, 1);

	survey->gap_size += end - start;
	if (!states || !array_push(&survey->gaps, (struct gap){ range, states })) {
		free(states);
		survey->rows->out_of_memory = true;
	}
}

static void find_gaps(struct survey *survey)
{
	const struct rule_rows *rows = survey->rows;
	const struct address_range *ranges;
	const size_t range_count = image_code_ranges(survey->image, &ranges);
	uint64_t covered = rows->code.start;
	size_t next = 0;

	for (size_t i = 0; i < range_count && ranges[i].end <= rows->code.end; i++) {
		covered = MAX(covered, ranges[i].start);
		for (; next < rows->rows.count; next++) {
			const struct rule_row *row = &rows->rows.items[next];

			if (rows->code.start + row->start >= ranges[i].end)
				break;
			add_gap(survey, covered, rows->code.start + row->start);
			covered = MAX(covered, rows->code.start + row->end);
		}
		add_gap(survey, covered, ranges[i].end);
		covered = MAX(covered, ranges[i].end);
	}
}

static void add_entry(struct survey *survey, struct entry entry)
{
	uint8_t *state = state_at(survey, entry.start);

	if (!state || *state != BYTE_FREE)
		return;
	*state = BYTE_ENTRY;
	if (!array_push(&survey->entries, entry))
		survey->rows->out_of_memory = true;
}

static bool bytes_are(struct image *image, uint64_t address, const char *bytes, size_t size)
{
	char found[16];

	return image_read(image, address, found, size) == size && memcmp(found, bytes, size) == 0;
}

#define BYTES_ARE(image, address, literal) bytes_are(image, address, literal, sizeof(literal) - 1)

/* mov $15, %rax; syscall. musl's signal trampoline has no unwind data. */
static bool take_sigreturn(struct survey *survey, uint64_t address)
{
	if (!BYTES_ARE(survey->image, address, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"))
		return false;
	take(survey, (struct address_range){ address - is_free(survey, address - 1), address + 9 },
	     &(struct rule){ .kind = RULE_SIGNAL, .flags = RULE_NOT_CALLED });
	return true;
}

/* syscall; test %rax, %rax; jl; jz; ret. glibc ends clone's FDE here: it suits one side only. */
static void take_clone(struct survey *survey, uint64_t address)
{
	const struct rule parent = {
		.kind = RULE_OFFSET, .origin = ORIGIN_ABI, .base_register = DWARF_RSP, .offset = 8
	};
	const unsigned prefix = BYTES_ARE(survey->image, address + 2, "\x48");
	const uint64_t jumps = address + 4 + prefix;
	struct rule either = parent;

	if (!BYTES_ARE(survey->image, address, "\x0f\x05") ||
	    !BYTES_ARE(survey->image, jumps - 2, "\x85\xc0\x7c") ||
	    !BYTES_ARE(survey->image, jumps + 2, "\x74\x01\xc3"))
		return;
	either.kind = RULE_CLONE;
	take(survey, (struct address_range){ address, jumps + 5 }, &either);
}

/* Stubs only push and jump. Each starts on a 16-byte boundary, after the last one's jump. */
static void take_stubs(struct survey *survey, const struct image_section *section)
{
	const uint64_t end = section->address + section->size;
	struct frame_shape shape = ENTRY_SHAPE;
	struct instruction instruction;
	bool has_jumped = false;

	for (uint64_t at = section->address;
	     at < end && is_free(survey, at) && instruction_decode(survey->image, at, &instruction);
	     at = instruction.next) {
		const bool is_push = instruction.decoded.mnemonic == ZYDIS_MNEMONIC_PUSH;

		if (has_jumped && at % 16 == 0)
			shape = ENTRY_SHAPE;
		/* The lazy binder's stub starts with a number pushed, except mold's. */
		if (at == section->address && is_push &&
		    instruction.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY)
			shape.rsp_height += 8;

		struct rule rule = frame_shape_rule(shape);

		rule.origin = ORIGIN_ABI;
		take(survey, (struct address_range){ at, instruction.next }, &rule);
		shape = frame_shape_after(shape, &instruction);
		if (instruction.decoded.mnemonic != ZYDIS_MNEMONIC_NOP)
			has_jumped = !instruction_falls_through(&instruction);
	}
}

/* The first pointer in a section. lld leaves it to the relocation. */
static uint64_t first_pointer(struct image *image, const struct image_section *list)
{
	struct cursor pointers = cursor_over(list->bytes, list->size);
	const uint64_t stored = cursor_u64(&pointers);
	struct image_section section;

	if (stored || !image_section(image, ".rela.dyn", &section))
		return stored;
	for (struct cursor relocations = cursor_over(section.bytes, section.size);
	     relocations.left;) {
		const uint64_t place = cursor_u64(&relocations), type = cursor_u64(&relocations);
		const uint64_t addend = cursor_u64(&relocations);

		if (place == list->address && type == R_X86_64_RELATIVE)
			return addend;
	}
	return 0;
}

/*
 * What the toolchain adds to every binary has no unwind data, but a plain shape: the stubs of lld
 * and mold, and the C runtime's constructors and destructors, which come first in their lists.
 */
static void add_toolchain_entries(struct survey *survey)
{
	static const char *const stubs[] = { ".plt", ".plt.got", ".plt.sec", ".iplt" };
	static const char *const functions[] = { ".init", ".fini" };
	static const char *const lists[] = { ".init_array", ".fini_array" };
	struct image_section section;

	for (size_t i = 0; i < COUNT_OF(stubs); i++)
		if (image_section(survey->image, stubs[i], &section))
			take_stubs(survey, &section);
	for (size_t i = 0; i < COUNT_OF(functions); i++) {
		if (image_section(survey->image, functions[i], &section))
			add_entry(survey, (struct entry){ section.address, 0, ORIGIN_ABI, true });
		if (image_section(survey->image, lists[i], &section))
			add_entry(survey, (struct entry){ first_pointer(survey->image, &section), 0,
							  ORIGIN_ABI, true });
	}
}

static void add_symbol_entries(struct survey *survey)
{
	const struct image_symbol *symbols;
	const size_t count = image_symbols(survey->image, &symbols);

	for (size_t i = 0; i < count; i++) {
		const struct image_symbol *symbol = &symbols[i];

		/* A cold part is entered by a jump, with its parent's frame in place. */
		if (is_free(survey, symbol->start) && !strstr(symbol->name, ".cold") &&
		    !take_sigreturn(survey, symbol->start))
			add_entry(survey,
				  (struct entry){ symbol->start, symbol->end, ORIGIN_ANALYSIS, true,
						  survey->rows->advisor->keeps_frame_pointer(
							  symbol->name) });
	}
}

static bool flow_keeps_frame_pointer(const struct function_flow *flow)
{
	table_for_each(const struct flow_point, point, &flow->points) {
		const struct rule rule = frame_shape_rule(point->shape);

		if (rule_uses_frame_pointer(&rule))
			return true;
	}
	return false;
}

/* Returns whether the function made sense, and so has rules now. */
static bool survey_function(struct survey *survey, struct entry entry)
{
	struct function_flow *flow = &survey->flow;

	function_flow_trace(flow, entry.start, entry.end);

	survey->rows->out_of_memory |= flow->out_of_memory;

	const bool keeps_fp = flow_keeps_frame_pointer(flow);

	if (flow->is_amiss || !(entry.is_certain || keeps_fp || flow->returns))
		return false;
	table_for_each(const struct flow_point, point, &flow->points) {
		struct rule rule = frame_shape_rule(point->shape);

		if (rule.kind != RULE_NONE) {
			rule.origin = entry.origin;
			rule.flags = keeps_fp || entry.keeps_frame_pointer ? RULE_KEEPS_FP : 0;
		}
		/* Before a function's first instruction, the ABI itself gives the rule. */
		if (rule.kind != RULE_NONE && entry.is_certain && point->address == entry.start)
			rule.origin = ORIGIN_ABI;
		take(survey,
		     (struct address_range){ point->address, point->address + point->length },
		     &rule);
	}
	array_for_each(callee, &flow->callees)
		add_entry(survey, (struct entry){ *callee, 0, entry.origin, entry.is_certain });
	return true;
}

static bool may_go_on(const struct survey *survey)
{
	const size_t limit =
		survey->gap_size > HOPELESS_SIZE ? MAX_HOPELESS_INSTRUCTIONS : MAX_INSTRUCTIONS;

	return survey->flow.work < limit && !survey->rows->out_of_memory;
}

static void survey_entries(struct survey *survey)
{
	for (size_t i = 0; i < survey->entries.count && may_go_on(survey); i++)
		survey_function(survey, survey->entries.items[i]);
	survey->entries.count = 0;
}

/* In a stripped binary, a function most likely starts where the one before it ends. */
static void survey_leftovers(struct survey *survey, const struct gap *gap)
{
	uint64_t address = gap->range.start;

	while (address < gap->range.end && may_go_on(survey)) {
		if (gap->states[address - gap->range.start] != BYTE_FREE) {
			address++;
			continue;
		}
		address = skip_padding(survey->image, address, gap->range.end);
		if (!is_free(survey, address) || take_sigreturn(survey, address))
			continue;
		survey->flow.work++;
		if (survey_function(survey, (struct entry){ address, 0, ORIGIN_ANALYSIS }) &&
		    !is_free(survey, address))
			survey_entries(survey);
		else
			address = (address | 15) + 1;
	}
}

/* The entry point of the dynamic loader, and of programs on musl, has no unwind data. */
static void take_entry_point(struct survey *survey)
{
	const uint64_t entry = image_entry(survey->image);

	/* Some linkers give a library the start of its code as an entry point. */
	if (!is_free(survey, entry) || !(BYTES_ARE(survey->image, entry, "\x48\x89\xe7") ||
					 BYTES_ARE(survey->image, entry, "\x48\x31\xed") ||
					 BYTES_ARE(survey->image, entry, "\x31\xed")))
		return;

	struct instruction instruction;
	uint64_t end = entry;

	while (is_free(survey, end) && instruction_decode(survey->image, end, &instruction)) {
		end = instruction.next;
		/* A call with padding after it does not return. */
		if (!instruction_falls_through(&instruction) ||
		    (instruction_is_call(&instruction) &&
		     (instruction.target == end ||
		      skip_padding(survey->image, end, end + 1) != end)))
			break;
	}
	take(survey, (struct address_range){ entry, end }, &(struct rule){ .kind = RULE_ROOT });
}

void bare_code_add_rows(struct image *image, struct rule_rows *rows)
{
	struct survey survey = { .image = image, .rows = rows };

	survey.flow = (struct function_flow){ image, is_free, &survey };
	find_gaps(&survey);
	if (survey.gaps.count) {
		array_for_each(gap, &survey.gaps)
			take_clone(&survey, gap->range.start);
		take_entry_point(&survey);
		add_toolchain_entries(&survey);
		survey_entries(&survey);
		add_symbol_entries(&survey);
		survey_entries(&survey);
	}
	array_for_each(gap, &survey.gaps)
		survey_leftovers(&survey, gap);
	array_for_each(gap, &survey.gaps)
		free(gap->states);
	array_deinit(&survey.gaps);
	array_deinit(&survey.entries);
	function_flow_deinit(&survey.flow);
}
