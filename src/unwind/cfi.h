/*
 * Runs an FDE's instructions, and reduces each of its rows to a rule. libdw can do this only for
 * one address at a time, from the function's start, which is quadratic in a long function.
 */
#pragma once

#include "unwind/fde.h"
#include "unwind/rule_rows.h"

/*
 * From the first damaged instruction on, the function's rule is RULE_UNSUPPORTED. Returns whether
 * it saves rax, as only one that lands in an exception handler does.
 */
bool cfi_add_rows(const struct fde *fde, struct rule_rows *rows);
