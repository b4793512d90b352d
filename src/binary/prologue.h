/* Tells by its prologue whether a function keeps rbp, in a binary too large to read in advance. */
#pragma once

#include "binary/image.h"

/*
 * Whether rbp is the function's own frame pointer at the instruction that holds `address`.
 * `is_call` says that this instruction is known to be a call.
 */
bool prologue_has_built_frame(struct image *image, uint64_t address, bool is_call);
