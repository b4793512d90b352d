/*
 * Puts raw records in time order. Those with equal times keep the order of their arrival. It is
 * cheapest when they come in sorted runs, as they do from each CPU's ring.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct event_queue;

struct queued_record {
	uint64_t time;
	const void *bytes; /* aligned to 8 */
	uint32_t size;
	uint32_t tag; /* the caller's own */
};

/* NULL means no memory. */
struct event_queue *event_queue_new(size_t byte_cap);
void event_queue_free(struct event_queue *queue);

/*
 * Adds a record and returns the room for its bytes, for the caller to fill. NULL means no memory.
 */
void *event_queue_add(struct event_queue *queue, uint64_t time, uint32_t tag, uint32_t size);

/* Adds a copy of the record. False when memory runs out. */
bool event_queue_push(struct event_queue *queue, const struct queued_record *record);

/*
 * Takes the oldest record, if it is no later than `until` or the queue is over its cap. The bytes
 * last until the next pop. So the cap never loses a record, but may release one early.
 */
bool event_queue_pop(struct event_queue *queue, uint64_t until, struct queued_record *record);

void event_queue_set_cap(struct event_queue *queue, size_t byte_cap);
bool event_queue_is_over_cap(const struct event_queue *queue);
