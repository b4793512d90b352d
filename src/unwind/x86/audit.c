#include "unwind/x86/audit.h"

#include "base/scope.h"
#include "unwind/rule_rows.h"
#include "unwind/x86/function_flow.h"
#include "unwind/x86/no_return.h"

#define MAX_FUNCTION_SIZE (1 << 20)
/* How machine code numbers them. */
#define ENCODED_RSP 4
#define ENCODED_RBP 5

static bool is_stated_by_rsp(const struct rule *rule)
{
	return rule->origin == ORIGIN_UNWIND_DATA && rule->kind == RULE_OFFSET &&
	       rule->base_register == DWARF_RSP && !rule->addend && !(rule->flags & ~RULE_KEEPS_FP);
}

static bool is_stated_by_frame_pointer(const struct rule *rule)
{
	return rule->origin == ORIGIN_UNWIND_DATA && rule->kind == RULE_OFFSET &&
	       rule->base_register == DWARF_RBP && rule->offset == ENTRY_HEIGHT + 8 &&
	       rule->saved_rbp == -rule->offset && !rule->addend && !(rule->flags & ~RULE_KEEPS_FP);
}

static bool may_name_register(const ZydisDecodedInstruction *decoded, unsigned encoded)
{
	return (decoded->raw.modrm.reg == encoded && !decoded->raw.rex.R) ||
	       (decoded->raw.modrm.mod == 3 && decoded->raw.modrm.rm == encoded &&
		!decoded->raw.rex.B);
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
		return decoded->raw.rex.W && may_name_register(decoded, ENCODED_RSP);
	default:
		return false;
	}
}

/* Likewise. Some instructions have the register in their opcode. */
static bool may_write_rbp(const ZydisDecodedInstruction *decoded)
{
	if (decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM)
		return may_name_register(decoded, ENCODED_RBP);
	return (decoded->mnemonic == ZYDIS_MNEMONIC_MOV ||
		decoded->mnemonic == ZYDIS_MNEMONIC_XCHG) &&
	       decoded->opcode % 8 == ENCODED_RBP;
}

/* Whether the rule after the op follows from the one before it. */
static bool follows_from(const struct rule_table *table, const struct rule *before,
			 const struct op *op)
{
	const struct rule after = rule_table_find(table, op_end(op));
	struct frame_shape shape;

	if (!frame_shape_of_rule(before, &shape) || after.base_register != before->base_register ||
	    !(is_stated_by_rsp(&after) || is_stated_by_frame_pointer(&after)))
		return true;
	frame_shape_apply(&shape, op, 0);
	return frame_shape_bears_out(&shape, &after);
}

static bool is_described(const struct rule_table *table, const ZydisDecodedInstruction *decoded,
			 uint64_t address, const uint8_t *bytes)
{
	const bool moves_rsp = may_move_rsp(decoded);

	if (!moves_rsp && !may_write_rbp(decoded))
		return true;

	const struct rule before = rule_table_find(table, address);
	struct instruction instruction;

	if (!(is_stated_by_frame_pointer(&before) || (moves_rsp && is_stated_by_rsp(&before))) ||
	    !instruction_decode_bytes(bytes, decoded->length, address, &instruction))
		return true;
	if (decoded->mnemonic == ZYDIS_MNEMONIC_RET)
		return before.offset == ENTRY_HEIGHT;

	const struct op op = op_of(&instruction);

	return follows_from(table, &before, &op);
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
		if (!is_described(table, &decoded, address + at, bytes + at))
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
		/* Hand-written data may give the body's rule for the prologue too. */
		if (!i && is_stated_by_frame_pointer(&stated) && trace_from(flow, i, &entry, true))
			continue;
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

/* Inside one function, a call of the next instruction only pushes its address. */
static void read_calls_as_pushes(struct listing *listing)
{
	array_for_each(op, &listing->ops)
		if (op->kind == OP_CALL && (op->marks & MARK_DIRECT) && !op->amount &&
		    !(op->marks & MARK_LAST))
			op->kind = OP_PUSH_AND_JUMP;
}

static bool moves_rsp_unsaid(const struct rule_table *table, const struct op *op)
{
	const struct rule before = rule_table_find(table, op->address);

	return op->kind < OP_CALL && !(op->marks & MARK_LAST) && is_stated_by_rsp(&before) &&
	       !follows_from(table, &before, op);
}

static bool raises_rsp(const struct op *op)
{
	return op->kind == OP_POP || op->kind == OP_LEAVE || op->kind == OP_LOAD ||
	       (op->kind == OP_SUM && (op->base != DWARF_RSP || op->amount > 0));
}

/*
 * No trace has got through the ops from `first` up to `end`. Their data is still false from where
 * rsp moves without a word of it to where it moves back, either of which may lie outside.
 */
static struct address_range doubted_part(const struct rule_table *table, const struct op *first,
					 const struct op *end)
{
	struct address_range part = { 0 };

	for (const struct op *op = first; op < end; op++) {
		if (!moves_rsp_unsaid(table, op))
			continue;
		if (!part.end)
			part.start = raises_rsp(op) ? first->address : op_end(op);
		part.end = op_end(raises_rsp(op) ? op : end - 1);
	}
	return part;
}

static bool trace_contradicts(const struct function_flow *flow, uint32_t index,
			      const struct rule *stated)
{
	const struct rule *traced = function_flow_rule(flow, index);

	if (is_stated_by_frame_pointer(stated))
		return traced->base_register != DWARF_RBP || traced->offset != stated->offset;
	return is_stated_by_rsp(stated) && flow->points[index].height != stated->offset;
}

static void add_corrections(const struct function_flow *flow, const struct rule_table *table,
			    struct rule_rows *rows)
{
	const struct op *ops = flow->listing->ops.items;
	const uint32_t count = flow->listing->ops.count;
	struct address_range doubted = { 0 };

	for (uint32_t i = 0, untraced_end = 0; i < count; i++) {
		const struct rule stated = rule_table_find(table, ops[i].address);
		const bool is_traced = flow->points[i].state == POINT_KEPT;
		struct rule rule = *function_flow_rule(flow, i);

		if (!is_traced && i >= untraced_end) {
			for (untraced_end = i; untraced_end < count &&
					       flow->points[untraced_end].state != POINT_KEPT;)
				untraced_end++;
			doubted = doubted_part(table, ops + i, ops + untraced_end);
		}
		if (is_traced ? !trace_contradicts(flow, i, &stated)
			      : !is_stated_by_rsp(&stated) || !range_holds(doubted, ops[i].address))
			continue;
		if (rule.kind == RULE_NONE)
			rule = (struct rule){ .kind = RULE_UNSUPPORTED, .origin = ORIGIN_ANALYSIS };
		rule_rows_add(rows, (struct address_range){ ops[i].address, op_end(&ops[i]) },
			      &rule);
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
	read_calls_as_pushes(&listing);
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
