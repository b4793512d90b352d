#include "capture/probe_flow.h"

#include "base/sorted.h"
#include "base/text.h"
#include "binary/symbol_table.h"
#include "capture/probe_address.h"
#include "runtime/go/go_table.h"

#define MAX_FUNCTIONS 128

/* The kernel refuses to probe an instruction with one of these. */
#define UNPROBED_PREFIXES                                                                    \
	(ZYDIS_ATTRIB_HAS_LOCK | ZYDIS_ATTRIB_HAS_SEGMENT_CS | ZYDIS_ATTRIB_HAS_SEGMENT_DS | \
	 ZYDIS_ATTRIB_HAS_SEGMENT_ES | ZYDIS_ATTRIB_HAS_SEGMENT_SS)

void probe_flow_init(struct probe_flow *flow, struct image *image, const char *path)
{
	*flow = (struct probe_flow){ image, path, TABLE_OF(struct flow_step, address) };
}

void probe_flow_deinit(struct probe_flow *flow)
{
	table_deinit(&flow->steps);
	array_deinit(&flow->edges);
	array_deinit(&flow->functions);
}

enum call_convention probe_convention(struct image *image, uint64_t address)
{
	struct go_function function;
	struct go_table table;

	return go_table_init(&table, image) && go_table_find(&table, address, &function)
		       ? CONVENTION_GO
		       : CONVENTION_C;
}

static uint8_t condition_of(const ZydisDecodedInstruction *decoded)
{
	const uint8_t first = decoded->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT ? 0x70 : 0x80;

	return decoded->meta.category == ZYDIS_CATEGORY_COND_BR && (decoded->opcode & 0xf0) == first
		       ? decoded->opcode & 0xf
		       : NO_CONDITION;
}

static bool is_plain(const ZydisDecodedInstruction *decoded)
{
	if (decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
	    (decoded->attributes & UNPROBED_PREFIXES))
		return false;
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_BINARY:
	case ZYDIS_CATEGORY_CMOV:
	case ZYDIS_CATEGORY_CONVERT:
	case ZYDIS_CATEGORY_DATAXFER:
	case ZYDIS_CATEGORY_LOGICAL:
	case ZYDIS_CATEGORY_POP:
	case ZYDIS_CATEGORY_SETCC:
	case ZYDIS_CATEGORY_SHIFT:
		return true;
	default:
		return decoded->mnemonic == ZYDIS_MNEMONIC_LEA ||
		       decoded->mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
		       (decoded->mnemonic == ZYDIS_MNEMONIC_NOP && decoded->raw.prefix_count < 2);
	}
}

/* In use are the stack, the binary's variables, the thread's own block and Go's equivalent. */
static bool may_wait(const struct instruction *instruction, bool is_go)
{
	for (int i = 0; i < instruction->decoded.operand_count_visible; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
		    operand->mem.type == ZYDIS_MEMOP_TYPE_MEM &&
		    operand->mem.base != ZYDIS_REGISTER_RSP &&
		    operand->mem.base != ZYDIS_REGISTER_RIP &&
		    operand->mem.segment != ZYDIS_REGISTER_FS &&
		    !(is_go && operand->mem.base == ZYDIS_REGISTER_R14))
			return instruction->decoded.mnemonic != ZYDIS_MNEMONIC_NOP;
	}
	return false;
}

static struct flow_step describe(const struct instruction *instruction, bool is_go)
{
	struct flow_step step = { .address = instruction->address,
				  .op = op_of(instruction),
				  .target = instruction_is_jump(instruction) ? instruction->target
									     : 0,
				  .condition = condition_of(&instruction->decoded),
				  .falls_through = instruction_falls_through(instruction),
				  .is_plain = is_plain(&instruction->decoded),
				  .may_wait = may_wait(instruction, is_go) };

	step.is_emulated = step.condition != NO_CONDITION ||
			   (step.op.kind == OP_JUMP && step.target) ||
			   (step.op.kind == OP_PUSH && step.op.reg != NO_REGISTER);
	if (step.op.kind == OP_POP && step.op.reg != NO_REGISTER)
		step.op.clobbers |= 1U << step.op.reg;
	if (step.op.kind == OP_RETURN)
		step.end = END_BY_RETURN;
	return step;
}

/* A switch jumps by an indexed table, or to the sum of a table's entry and its address. */
static bool is_switch(const struct instruction *jump, bool follows_table_read)
{
	const ZydisDecodedOperand *to = &jump->operands[0];

	if (jump->decoded.attributes & ZYDIS_ATTRIB_HAS_NOTRACK)
		return true;
	return to->type == ZYDIS_OPERAND_TYPE_MEMORY ? to->mem.index != ZYDIS_REGISTER_NONE
						     : follows_table_read;
}

/* Returns whether the function has a switch. */
static bool add_steps(struct probe_flow *flow, const struct probe_code *code)
{
	const struct address_range function = code->function;
	const bool is_go = probe_convention(flow->image, function.start) == CONVENTION_GO;
	bool has_switch = false, follows_table_read = false;
	struct instruction instruction;

	for (uint64_t at = function.start; at < function.end; at++) {
		if (!code->lengths[at - function.start] ||
		    !instruction_decode(flow->image, at, &instruction))
			continue;

		struct flow_step *step = table_add(&flow->steps, &at, NULL);

		flow->out_of_memory |= !step;
		if (!step)
			break;
		*step = describe(&instruction, is_go);
		step->falls_through &= instruction.next < function.end;
		if (step->op.kind == OP_JUMP && !step->target) {
			if (is_switch(&instruction, follows_table_read))
				has_switch = true;
			else
				step->end = END_BY_JUMP;
		}
		follows_table_read = (step->op.marks & MARK_READS_TABLE) ||
				     (follows_table_read && step->falls_through);
	}
	return has_switch;
}

static bool has_function_at(const struct probe_flow *flow, uint64_t address)
{
	array_for_each(function, &flow->functions)
		if (address >= function->start && address < function->end)
			return true;
	return false;
}

static void add_function(struct probe_flow *flow, uint64_t address)
{
	AUTO(probe_code_deinit) struct probe_code code = { 0 };
	const uint32_t first = flow->steps.count;

	if (has_function_at(flow, address) || flow->functions.count == MAX_FUNCTIONS)
		return;
	flow->out_of_memory |= !probe_code_read(&code, flow->image, flow->path, address) ||
			       !array_push(&flow->functions, code.function);
	if (!code.lengths)
		return;

	const bool has_switch = add_steps(flow, &code);

	flow->may_lack_code |= has_switch && !code.is_whole;
	for (uint32_t i = first; i < flow->steps.count; i++)
		((struct flow_step *)table_at(&flow->steps, i))->is_entered =
			has_switch || !code.is_whole;
}

static const char *import_at(struct image *image, uint64_t address)
{
	const struct image_symbol *symbols;
	const size_t count = image_symbols(image, &symbols);
	const struct image_symbol *symbol = symbol_before(symbols, count, address);

	return symbol && address < symbol->end && text_ends_with(symbol->name, "@plt")
		       ? symbol->name
		       : NULL;
}

bool probe_flow_returns_argument(const struct flow_step *step)
{
	return step->import && (strstr(step->import, "memset") || strstr(step->import, "memcpy") ||
				strstr(step->import, "memmove"));
}

/* A library calls its own exported functions through its PLT too. 0 if this is not one. */
static uint64_t own_definition(struct image *image, const char *import)
{
	AUTO_FREE char *name = strndup(import, strcspn(import, "@"));
	struct address_range code;

	return name && image_find_function(image, name, &code) == FUNCTION_PLAIN ? code.start : 0;
}

static void follow_jump(struct probe_flow *flow, uint32_t index)
{
	uint64_t target = ((const struct flow_step *)table_at(&flow->steps, index))->target;

	if (!target || probe_flow_step(flow, target))
		return;

	const char *import = import_at(flow->image, target);

	if (import)
		target = own_definition(flow->image, import);
	if (target)
		add_function(flow, target);

	struct flow_step *step = table_at(&flow->steps, index);

	step->target = target;
	if (probe_flow_step(flow, target))
		return;
	step->target = 0;
	step->import = import;
	step->end = has_function_at(flow, target) ? END_OF_NOTHING : END_BY_JUMP;
}

bool probe_flow_add(struct probe_flow *flow, uint64_t entry)
{
	const uint32_t first = flow->steps.count;

	add_function(flow, entry);
	for (uint32_t index = first; index < flow->steps.count; index++)
		follow_jump(flow, index);
	array_for_each(function, &flow->functions)
		if (function->start == entry)
			return probe_flow_step(flow, entry);
	return false;
}

static int compare_edges(const void *left, const void *right)
{
	const struct flow_edge *a = left, *b = right;

	return COMPARE(a->to, b->to) ?: COMPARE(a->from, b->from);
}

void probe_flow_link(struct probe_flow *flow)
{
	table_for_each(const struct flow_step, step, &flow->steps) {
		const struct flow_edge jump = { step->target, step->address, WAY_TAKEN };
		const struct flow_edge next = { op_end(&step->op), step->address,
						step->condition == NO_CONDITION ? WAY_TAKEN
										: WAY_NOT_TAKEN };

		flow->out_of_memory |= (step->target && !array_push(&flow->edges, jump)) ||
				       (step->falls_through && !array_push(&flow->edges, next));
	}
	array_sort(&flow->edges, compare_edges);
}

size_t probe_flow_arrivals(const struct probe_flow *flow, uint64_t address,
			   const struct flow_edge **edges)
{
	const size_t first =
		sorted_count_up_to(flow->edges.items, flow->edges.count, to, address - 1);

	*edges = flow->edges.items + first;
	return sorted_count_up_to(flow->edges.items, flow->edges.count, to, address) - first;
}
