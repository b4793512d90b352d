/* The walker of bpf/walk/walk.h, compiled for user space, where it runs on a copy of a stack. */
#pragma once

#include "bpf/walk/state.h"
#include "model/event.h"
#include "runtime/runtime.h"

struct walker;

struct walker_input {
	const struct raw_sample *sample; /* a USER_STACK_COPIED one */
	uint32_t sources;		 /* SOURCE_BITs */
	struct rule (*find_rule)(const void *context, uint64_t address);
	const void *context;
	struct trail *trail; /* the thread's, zeroed at first; NULL to do without stitching */
	/* If the process's runtime walks itself. The pass takes its items. */
	const struct runtime_host *host;
	struct runtime_pass *pass;
};

struct walker *walker_new(void);
void walker_free(struct walker *walker);

/* The result's words last until the next walk. */
struct walked_stack walker_walk(struct walker *walker, const struct walker_input *input);

/* Follows rbp with no checks, as the kernel does: the ip, then return addresses. Lasts as above. */
struct address_list walker_follow_rbp(struct walker *walker, const struct raw_sample *sample);
