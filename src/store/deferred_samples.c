#include "store/deferred_samples.h"

#include <string.h>

void deferred_samples_init(struct deferred_samples *deferred)
{
	*deferred = (struct deferred_samples){ .threads = TABLE_OF(struct waiting_thread, tid) };
}

void deferred_samples_deinit(struct deferred_samples *deferred)
{
	while (deferred->threads.count)
		deferred_samples_drop(deferred, table_at(&deferred->threads, 0));
	table_deinit(&deferred->threads);
}

bool deferred_samples_add(struct deferred_samples *deferred, uint32_t tid, uint32_t event,
			  const struct perf_event_header *record)
{
	struct waiting_thread *thread = table_add(&deferred->threads, &tid, NULL);
	void *copy = thread && array_reserve(&thread->samples, 1) ? malloc(record->size) : NULL;

	if (!copy)
		return false;
	thread->samples.items[thread->samples.count++] =
		(struct deferred_sample){ memcpy(copy, record, record->size), event };
	deferred->bytes += record->size;
	return true;
}

void deferred_samples_drop(struct deferred_samples *deferred, struct waiting_thread *thread)
{
	array_for_each(sample, &thread->samples) {
		deferred->bytes -= sample->record->size;
		free(sample->record);
	}
	array_deinit(&thread->samples);
	table_remove(&deferred->threads, thread);
}
