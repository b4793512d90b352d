/* Reduces the DWARF expressions in unwind data to the few shapes that a rule can hold. */
#pragma once

#include "base/cursor.h"
#include "bpf/walk/rule.h"

/* Sets the rule's kind and the members that give the CFA. Any other shape is RULE_UNSUPPORTED. */
void cfi_reduce_cfa(struct cursor expression, struct rule *rule);

/* True if it is rbp plus a constant, which is where a realigned frame saves registers. */
bool cfi_reduce_save_address(struct cursor expression, int64_t *offset_from_rbp);
