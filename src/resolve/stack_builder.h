/* Takes one raw sample's addresses through walking, stitching and checking, into the catalog. */
#pragma once

#include "process/process.h"
#include "resolve/context.h"
#include "resolve/script_names.h"

struct stack_builder;

struct stack_outcome {
	bool used_old_mappings; /* BPF's view of the process lags behind */
	bool is_leaf_unmapped;
	bool ended_outside_code; /* the walk came to a return address in no mapping */
};

struct stack_builder *stack_builder_new(const struct resolve_context *context,
					struct script_names *script_names);
void stack_builder_free(struct stack_builder *builder);

/* Sets the sample's stacks, precise location and flags. `host` may be NULL. */
struct stack_outcome stack_builder_build(struct stack_builder *builder,
					 const struct process *process,
					 const struct runtime_host *host, const struct event *event,
					 struct sample *sample);

/* After an exit or an exec, the thread's earlier stacks are evidence of nothing. */
void stack_builder_forget_thread(struct stack_builder *builder, uint32_t tid);

/* Call this when the catalog's ids have become void. */
void stack_builder_start_over(struct stack_builder *builder);
