/* Tells by its prologue whether a function keeps rbp, in a binary too large to read in advance. */
#pragma once

#include "base/table.h"
#include "binary/image.h"

/* What has been read of one binary so far. A zeroed one is ready. */
struct prologues {
	struct table functions;
	size_t work; /* instructions decoded */
};

void prologues_deinit(struct prologues *prologues);

/*
 * Whether rbp is the function's own frame pointer at the instruction that holds `address`.
 * `is_call` says that this instruction is a call. `start` is the function's if known, else 0.
 */
bool prologues_find_frame(struct prologues *prologues, struct image *image, uint64_t start,
			  uint64_t address, bool is_call);
