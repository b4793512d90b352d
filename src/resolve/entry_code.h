/*
 * A counter's interrupt can strike in the kernel's entry code before that has saved the user's
 * registers. perf then reports those of the entry before, which belong to some other stack.
 */
#pragma once

#include "symbol/symbolizer.h"

#define SAFE_ENTRY_PARTS 5

/* A zeroed one is ready. */
struct entry_code {
	bool is_located;
	struct address_range safe_parts[SAFE_ENTRY_PARTS];
};

/* Whether the address is known to come after the save. False if the kernel has no names. */
bool entry_code_has_saved_user(struct entry_code *code, struct symbolizer *symbolizer,
			       const struct module *kernel, uint64_t address);
