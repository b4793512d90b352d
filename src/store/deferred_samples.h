/*
 * Since Linux 6.19, a sample in the kernel may get its user chain later, when the thread returns to
 * user space. This keeps each thread's samples until then.
 */
#pragma once

#include <linux/perf_event.h>

#include "base/array.h"
#include "base/table.h"

struct deferred_sample {
	struct perf_event_header *record; /* a copy */
	uint32_t event;
};

struct waiting_thread {
	uint32_t tid;
	ARRAY(struct deferred_sample) samples; /* oldest first */
};

struct deferred_samples {
	struct table threads; /* of struct waiting_thread */
	size_t bytes;
};

void deferred_samples_init(struct deferred_samples *deferred);
void deferred_samples_deinit(struct deferred_samples *deferred);

/* False when memory runs out. */
bool deferred_samples_add(struct deferred_samples *deferred, uint32_t tid, uint32_t event,
			  const struct perf_event_header *record);

/* Forgets the thread, which is an entry of `threads`, and its samples. */
void deferred_samples_drop(struct deferred_samples *deferred, struct waiting_thread *thread);
