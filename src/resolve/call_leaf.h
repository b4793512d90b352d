/* A call is weighed where it happens to return, which says nothing about the line or the inline. */
#pragma once

#include "process/process.h"

/* The same stack, with a leaf that stands for its whole function if that is known. */
uint32_t call_leaf_widen(struct catalog *catalog, const struct process *process, uint32_t stack);
