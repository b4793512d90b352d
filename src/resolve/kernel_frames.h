/* The kernel's part of a stack. Its own unwinder has done the walking. */
#pragma once

#include "resolve/context.h"

#define SAFE_ENTRY_PARTS 5

/* Where the assembly lies through which the kernel is entered. A zeroed one is ready. */
struct entry_code {
	bool is_located;
	/* Those where the user's registers have been saved, and then the whole. */
	struct address_range parts[SAFE_ENTRY_PARTS + 1];
};

/*
 * A counter's interrupt can strike in the entry code before that has saved the user's registers.
 * perf then reports those of the entry before, which belong to some other stack.
 */
bool kernel_has_stale_user_part(struct entry_code *code, const struct resolve_context *context,
				const struct raw_sample *raw);

uint32_t kernel_add_location(const struct resolve_context *context, uint64_t address,
			     bool is_exact);

/* Returns `stack` with the sample's kernel frames on top, less those that ran our BPF program. */
uint32_t kernel_add_frames(struct entry_code *code, const struct resolve_context *context,
			   const struct raw_sample *raw, uint32_t stack);
