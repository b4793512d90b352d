/*
 * Turns events into finished samples: it follows the processes, has their stacks built, and pairs
 * the two ends of each sleep. Live capture and perf.data share it.
 */
#pragma once

#include "model/catalog_import.h"
#include "resolve/stack_builder.h"
#include "unwind/code.h"

struct resolver;

/* How live capture keeps BPF's view of the processes up to date. */
struct resolver_observer {
	int (*stack_lagged)(void *context, const struct process *process,
			    struct stack_outcome outcome, struct error *err);
	void (*process_gone)(void *context, uint32_t pid);
	void (*code_gone)(void *context, const struct code *code);
	void (*runtime_ready)(void *context, const struct runtime_host *host);
	void *context;
};

struct resolver_options {
	struct resolve_context context;
	struct sleep_filter sleeps;
	const struct resolver_observer *observer; /* may be NULL */
};

/* NULL means no memory. */
struct resolver *resolver_new(const struct resolver_options *options);
void resolver_free(struct resolver *resolver);

int resolver_take(struct resolver *resolver, const struct event *event,
		  const struct sample_sink *sink, struct error *err);

/* Forgets what has been gone for a while. Events do this too, as their time moves on. */
void resolver_tidy(struct resolver *resolver, uint64_t time);

/* The resolver has been given all the mappings that the process had at `time`. */
void resolver_note_rescan(struct resolver *resolver, uint32_t pid, uint64_t time);

int resolver_flush_sleeps(struct resolver *resolver, uint64_t time, const struct sample_sink *sink,
			  struct error *err);

/* Goes on with the import's target as its catalog. False when memory runs out. */
bool resolver_move(struct resolver *resolver, struct catalog_import *import,
		   uint32_t kernel_module);

/* Builds the rules of a file ahead of its first use. NULL means no memory. */
const struct code *resolver_prepare_file(struct resolver *resolver, const char *path);

const struct process_table *resolver_processes(const struct resolver *resolver);
