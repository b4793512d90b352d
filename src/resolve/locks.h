/* Tells a wait for a lock from a futex's other uses, and names the lock. */
#pragma once

#include "debuginfo/debug_file.h"
#include "process/process.h"
#include "resolve/context.h"

struct locks {
	struct table locations;	 /* of the locks that have been named, in the current catalog */
	struct table stacks;	 /* what each has told of its futex */
	struct debug_file debug; /* the last that was looked for */
	uint32_t debug_binary;
};

void locks_init(struct locks *locks);
void locks_deinit(struct locks *locks);

/* Call it when the catalog changes. */
void locks_start_over(struct locks *locks);

/*
 * Takes the sample of a sleep in a futex. For a lock, its stack gains the leaf "[lock NAME]". Any
 * other becomes one of the event "other-waits". Check the catalog's `out_of_memory` afterwards.
 */
void locks_classify(struct locks *locks, const struct resolve_context *context,
		    const struct process *process, const struct raw_sample *raw,
		    struct sample *sample);
