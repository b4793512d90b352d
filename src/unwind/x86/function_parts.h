/*
 * Compilers and BOLT split a function into parts, each with a symbol and unwind data of its own. A
 * jump from one to another is no tail call, and must not show the function twice.
 */
#pragma once

#include "unwind/code.h"

/* The symbol of the function around an address, or NULL. */
const char *code_function_name(struct code *code, uint64_t address);

/* Whether the symbols around two addresses differ at most in suffixes such as ".cold". */
bool function_parts_share_name(struct code *code, uint64_t address, uint64_t other);

/* Whether two pieces of code that have no symbols may be parts of one function. */
bool function_parts_may_be_one(struct code *code, uint64_t address, uint64_t other);
