/*
 * V8's builtins and bytecode handlers: generated code that is linked into the binary, with no
 * unwind data and often with no symbols.
 */
#pragma once

#include "unwind/rule_rows.h"

/* Adds their rules, and returns their addresses. */
struct address_range v8_add_builtin_rows(struct image *image, struct rule_rows *rows);

/* The call by which the interpreter runs bytecode. Empty if there is none. */
struct address_range v8_find_interpreter(struct image *image);
