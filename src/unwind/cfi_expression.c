#include "unwind/cfi_expression.h"

#include <dwarf.h>

static bool take_operation(struct cursor *expression, uint8_t operation)
{
	if (!expression->left || *expression->at != operation)
		return false;
	cursor_take(expression, 1);
	return true;
}

static bool take_register(struct cursor *expression, uint8_t *number, int64_t *offset)
{
	if (!expression->left || *expression->at < DW_OP_breg0 ||
	    *expression->at > DW_OP_breg0 + DWARF_RIP)
		return false;
	*number = cursor_u8(expression) - DW_OP_breg0;
	*offset = cursor_sleb(expression);
	return *offset == (int32_t)*offset;
}

/* Takes the additions of constants that come next, and returns their sum. */
static uint64_t take_additions(struct cursor *expression)
{
	uint64_t sum = 0;

	for (;;) {
		struct cursor ahead = *expression;
		const uint8_t operation = cursor_u8(&ahead);
		uint64_t value;

		if (operation == DW_OP_plus_uconst || operation == DW_OP_constu)
			value = cursor_uleb(&ahead);
		else if (operation == DW_OP_consts)
			value = cursor_sleb(&ahead);
		else if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31)
			value = operation - DW_OP_lit0;
		else
			return sum;
		if (operation != DW_OP_plus_uconst && !take_operation(&ahead, DW_OP_plus))
			return sum;
		sum += value;
		*expression = ahead;
	}
}

/* After `rsp + offset, rip`: adds 8 once the stub has pushed its number. */
static bool take_plt_test(struct cursor *expression, int16_t *threshold)
{
	if (!take_operation(expression, DW_OP_lit15) || !take_operation(expression, DW_OP_and))
		return false;
	*threshold = cursor_u8(expression) - DW_OP_lit0;
	return *threshold >= 0 && *threshold <= 16 && take_operation(expression, DW_OP_ge) &&
	       take_operation(expression, DW_OP_lit3) && take_operation(expression, DW_OP_shl) &&
	       take_operation(expression, DW_OP_plus);
}

/* After the base and an index register: OpenSSL keeps the old rsp past an array of words. */
static bool take_scaling(struct cursor *expression)
{
	return take_operation(expression, DW_OP_lit8) && take_operation(expression, DW_OP_mul) &&
	       take_operation(expression, DW_OP_plus);
}

static bool reduce_cfa(struct cursor *expression, struct rule *rule)
{
	int64_t offset, second_offset;
	uint64_t addend = 0;
	uint8_t second;

	if (!take_register(expression, &rule->base_register, &offset) ||
	    rule->base_register == DWARF_RIP)
		return false;
	rule->offset = (int32_t)offset;
	if (take_register(expression, &second, &second_offset)) {
		if (second == DWARF_RIP) {
			rule->kind = RULE_PLT;
			return !second_offset && take_plt_test(expression, &rule->addend);
		}
		if (!take_scaling(expression))
			return false;
		rule->flags |= RULE_HAS_INDEX;
		rule->extra_register = second;
		offset += 8 * second_offset;
	}
	offset = (int64_t)((uint64_t)offset + take_additions(expression));
	rule->kind = take_operation(expression, DW_OP_deref) ? RULE_LOAD : RULE_OFFSET;
	if (rule->kind == RULE_LOAD)
		addend = take_additions(expression);
	else if (rule->flags & RULE_HAS_INDEX)
		return false;
	rule->offset = (int32_t)offset;
	rule->addend = (int16_t)addend;
	return rule->offset == offset && rule->addend == (int64_t)addend;
}

void cfi_reduce_cfa(struct cursor expression, struct rule *rule)
{
	*rule = (struct rule){ 0 };
	if (!reduce_cfa(&expression, rule) || expression.left || expression.failed)
		*rule = (struct rule){ .kind = RULE_UNSUPPORTED };
}

bool cfi_reduce_save_address(struct cursor expression, int64_t *offset_from_rbp)
{
	uint8_t number;

	return take_register(&expression, &number, offset_from_rbp) && number == DWARF_RBP &&
	       !expression.left && !expression.failed;
}
