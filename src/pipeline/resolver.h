/*
 * Turns events into finished samples: it follows the processes, walks copied stacks, stitches and
 * checks the frames, and pairs the two ends of each sleep. Live capture and perf.data share it.
 */
#pragma once

#include "pipeline/session_state.h"
#include "process/process.h"

struct resolver;

struct resolver_options {
	bool is_live;
	uint32_t kernel_module; /* in the session's catalog */
	uint64_t min_sleep;
	/* Called after a copied stack, whose process's rules were missing. May be NULL. */
	int (*needs_rules)(void *context, struct process *process, uint64_t image, struct error *err);
	/* Called before a process is forgotten. May be NULL. */
	void (*ended)(void *context, const struct process *process);
	void *context;
};

/* It walks with the sources in the session's run, and counts losses there. NULL means no memory. */
struct resolver *resolver_new(struct session *session, const struct resolver_options *options);
void resolver_free(struct resolver *resolver);

int resolver_take(struct resolver *resolver, const struct event *event,
		  const struct sample_sink *sink, struct error *err);
