#include "unwind/x86/audit.h"

#include "base/scope.h"
#include "unwind/rule_rows.h"
#include "unwind/x86/function_flow.h"
#include "unwind/x86/no_return.h"

#define MAX_FUNCTION_SIZE (1 << 20)
/* How machine code numbers rsp. */
#define ENCODED_RSP 4

static bool is_stated_by_rsp(const struct rule *rule)
{
	return rule->origin == ORIGIN_UNWIND_DATA && rule->kind == RULE_OFFSET &&
	       rule->base_register == DWARF_RSP && !rule->addend && !(rule->flags & ~RULE_KEEPS_FP);
}

/* Errs towards yes. It does without operands, which take most of the time to decode. */
static bool may_move_rsp(const ZydisDecodedInstruction *decoded)
{
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHFQ:
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPFQ:
	case ZYDIS_MNEMONIC_LEAVE:
	case ZYDIS_MNEMONIC_ENTER:
	case ZYDIS_MNEMONIC_RET:
		return true;
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_AND:
	case ZYDIS_MNEMONIC_LEA:
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_XCHG:
		return decoded->raw.rex.W &&
		       ((decoded->raw.modrm.reg == ENCODED_RSP && !decoded->raw.rex.R) ||
			(decoded->raw.modrm.mod == 3 && decoded->raw.modrm.rm == ENCODED_RSP &&
			 !decoded->raw.rex.B));
	default:
		return false;
	}
}

/* Whether the rule after the instruction follows from the one before it. */
static bool is_described(const struct rule_table *table, uint64_t address, const uint8_t *bytes,
			 size_t size)
{
	const struct rule before = rule_table_find(table, address);
	struct instruction instruction;
	struct frame_shape shape;

	if (!is_stated_by_rsp(&before) || !frame_shape_of_rule(&before, &shape) ||
	    !instruction_decode_bytes(bytes, size, address, &instruction))
		return true;

	if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_RET)
		return before.offset == ENTRY_HEIGHT;

	const struct rule after = rule_table_find(table, instruction.next);
	const struct op op = op_of(&instruction);

	frame_shape_apply(&shape, &op, 0);
	return !is_stated_by_rsp(&after) || frame_shape_bears_out(&shape, &after);
}

/* The quick test, which nearly all functions pass. */
static bool seems_true(const struct rule_table *table, uint64_t address, const uint8_t *bytes,
		       size_t size)
{
	ZydisDecodedInstruction decoded;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, true);
	for (size_t at = 0; at < size && ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(
						 &decoder, NULL, bytes + at, size - at, &decoded));
	     at += decoded.length)
		if (may_move_rsp(&decoded) &&
		    !is_described(table, address + at, bytes + at, size - at))
			return false;
	return !memmem(bytes, size, SPECULATION_TRAP, sizeof(SPECULATION_TRAP) - 1);
}

/* Keeps the trace if it can be trusted more than the data. */
static bool trace_from(struct function_flow *flow, uint32_t start, const struct frame_shape *shape,
		       bool needs_proof)
{
	const struct trace trace =
		function_flow_trace(flow, &(struct assumption){ start, start, *shape });
	const bool is_sound = !trace.is_refuted && (trace.is_confirmed || !needs_proof);

	if (is_sound)
		function_flow_keep(flow);
	else
		function_flow_undo(flow);
	return is_sound;
}

/* The data is believed where a path starts, and at a function's start the ABI is. */
static void trace_blocks(struct function_flow *flow, const struct rule_table *table)
{
	const struct op *ops = flow->listing->ops.items;
	const struct frame_shape entry = frame_shape_at_entry();

	for (uint32_t i = 0; i < flow->listing->ops.count && flow->work_left; i++) {
		const struct rule stated = rule_table_find(table, ops[i].address);
		const bool is_sequel = i && ops[i - 1].kind == OP_CALL && op_goes_on(&ops[i - 1]) &&
				       flow->points[i - 1].state == POINT_KEPT;
		struct frame_shape shape;

		if (flow->points[i].state != POINT_UNREACHED)
			continue;
		if (ops[i].marks & MARK_CALLED) {
			trace_from(flow, i, &entry, false);
			continue;
		}
		if (is_sequel) {
			shape = flow->shapes.items[flow->points[i - 1].shape];
			frame_shape_apply(&shape, &ops[i - 1], i - 1);
			if (trace_from(flow, i, &shape, true))
				continue;
		}
		if (ops[i].kind != OP_FILLER &&
		    (!i || !op_goes_on(&ops[i - 1]) || ops[i - 1].kind == OP_FILLER || is_sequel) &&
		    frame_shape_of_rule(&stated, &shape) && !trace_from(flow, i, &shape, i > 0))
			trace_from(flow, i, &entry,
				   true); /* as the helpers inside LuaJIT's interpreter */
	}
}

static void add_corrections(const struct function_flow *flow, const struct rule_table *table,
			    struct rule_rows *rows)
{
	for (uint32_t i = 0; i < flow->listing->ops.count; i++) {
		const struct op *op = &flow->listing->ops.items[i];
		const struct rule stated = rule_table_find(table, op->address);
		struct rule rule = *function_flow_rule(flow, i);

		if (flow->points[i].state != POINT_KEPT || !is_stated_by_rsp(&stated) ||
		    flow->points[i].height == stated.offset)
			continue;
		if (rule.kind == RULE_NONE)
			rule = (struct rule){ .kind = RULE_UNSUPPORTED, .origin = ORIGIN_ANALYSIS };
		rule_rows_add(rows, (struct address_range){ op->address, op_end(op) }, &rule);
	}
}

bool audit_function(struct rule_table *table, struct image *image, struct address_range function)
{
	if (function.end - function.start > MAX_FUNCTION_SIZE ||
	    range_holds(table->advised, function.start))
		return false;

	AUTO_FREE uint8_t *bytes = malloc(function.end - function.start);
	const size_t size =
		bytes ? image_read(image, function.start, bytes, function.end - function.start) : 0;

	if (!size || seems_true(table, function.start, bytes, size))
		return false;

	AUTO(listing_deinit) struct listing listing = { .is_partial = true };
	AUTO(function_flow_deinit) struct function_flow flow = { 0 };
	AUTO(rule_rows_deinit) struct rule_rows rows = rule_rows_over(table->code);

	listing_add(&listing, function.start, bytes, size, 0);
	listing_link(&listing);
	no_return_mark_calls(&listing, image);
	if (listing.out_of_memory || !function_flow_init(&flow, &listing, table))
		return false;
	trace_blocks(&flow, table);
	add_corrections(&flow, table, &rows);
	if (!rows.rows.count || !rule_table_amend(table, &rows))
		return false;
	table->correction_count++;
	return true;
}
