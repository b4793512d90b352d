/* Records lie in large blocks, linked into sorted runs, and a heap holds the head of each run. */
#include "perf/event_queue.h"

#include <string.h>

#include "base/array.h"

#define BLOCK_SIZE ((size_t)256 * 1024)
#define MAX_SPARE_BLOCKS 8

struct block {
	size_t size, used;
	size_t entry_count; /* of those still needed */
	uint64_t space[];
};

struct entry {
	uint64_t time;
	struct entry *next; /* in its run */
	struct block *block;
	uint32_t size, tag;
	uint64_t bytes[];
};

struct sorted_run {
	uint64_t time, arrival;
	struct entry *head;
};

struct event_queue {
	ARRAY(struct sorted_run) heap;
	uint64_t arrivals;
	struct entry *newest; /* NULL once it has been popped */
	struct entry *popped; /* still in the caller's hands */
	struct block *filling;
	struct block *spares[MAX_SPARE_BLOCKS];
	size_t spare_count;
	size_t bytes, byte_cap;
};

struct event_queue *event_queue_new(size_t byte_cap)
{
	struct event_queue *queue = calloc(1, sizeof(*queue));

	if (queue)
		event_queue_set_cap(queue, byte_cap);
	return queue;
}

void event_queue_set_cap(struct event_queue *queue, size_t byte_cap)
{
	queue->byte_cap = MAX(byte_cap, 2 * BLOCK_SIZE);
}

void event_queue_free(struct event_queue *queue)
{
	struct queued_record record;

	if (!queue)
		return;
	while (event_queue_pop(queue, UINT64_MAX, &record))
		continue;
	for (size_t i = 0; i < queue->spare_count; i++)
		free(queue->spares[i]);
	free(queue->filling);
	array_deinit(&queue->heap);
	free(queue);
}

static void retire_if_unused(struct event_queue *queue, struct block *block)
{
	if (!block || block->entry_count || block == queue->filling)
		return;
	queue->bytes -= block->size;
	if (block->size == BLOCK_SIZE && queue->spare_count < MAX_SPARE_BLOCKS)
		queue->spares[queue->spare_count++] = block;
	else
		free(block);
}

static struct block *block_with_room(struct event_queue *queue, size_t room)
{
	struct block *const full = queue->filling;

	if (full && full->size - full->used >= room)
		return full;

	const size_t size = MAX(room, BLOCK_SIZE);
	struct block *block = size == BLOCK_SIZE && queue->spare_count
				      ? queue->spares[--queue->spare_count]
				      : malloc(sizeof(*block) + size);

	if (!block)
		return NULL;
	*block = (struct block){ .size = size };
	queue->bytes += size;
	queue->filling = block;
	retire_if_unused(queue, full);
	return block;
}

static bool is_earlier(const struct sorted_run *a, const struct sorted_run *b)
{
	return a->time != b->time ? a->time < b->time : a->arrival < b->arrival;
}

static void start_run(struct event_queue *queue, struct entry *head)
{
	const struct sorted_run run = { head->time, queue->arrivals++, head };
	struct sorted_run *heap = queue->heap.items;
	size_t at = queue->heap.count++;

	for (; at && is_earlier(&run, &heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = run;
}

static void replace_earliest_run(struct event_queue *queue, struct sorted_run run)
{
	struct sorted_run *heap = queue->heap.items;
	size_t at = 0;

	for (size_t child = 1; child < queue->heap.count; child = 2 * at + 1) {
		if (child + 1 < queue->heap.count && is_earlier(&heap[child + 1], &heap[child]))
			child++;
		if (!is_earlier(&heap[child], &run))
			break;
		heap[at] = heap[child];
		at = child;
	}
	heap[at] = run;
}

void *event_queue_add(struct event_queue *queue, uint64_t time, uint32_t tag, uint32_t size)
{
	const size_t room = sizeof(struct entry) + roundup((size_t)size, sizeof(uint64_t));
	struct block *block = array_reserve(&queue->heap, 1) ? block_with_room(queue, room) : NULL;

	if (!block)
		return NULL;

	struct entry *entry = (void *)&block->space[block->used / sizeof(uint64_t)];

	*entry = (struct entry){ .time = time, .block = block, .size = size, .tag = tag };
	block->used += room;
	block->entry_count++;
	if (queue->newest && queue->newest->time <= time)
		queue->newest->next = entry;
	else
		start_run(queue, entry);
	queue->newest = entry;
	return entry->bytes;
}

bool event_queue_push(struct event_queue *queue, const struct queued_record *record)
{
	void *room = event_queue_add(queue, record->time, record->tag, record->size);

	if (room)
		memcpy(room, record->bytes, record->size);
	return room;
}

bool event_queue_pop(struct event_queue *queue, uint64_t until, struct queued_record *record)
{
	if (queue->popped) {
		queue->popped->block->entry_count--;
		retire_if_unused(queue, queue->popped->block);
		queue->popped = NULL;
	}
	if (!queue->heap.count)
		return false;

	const struct sorted_run run = queue->heap.items[0];
	struct entry *entry = run.head;

	if (run.time > until && !event_queue_is_over_cap(queue))
		return false;
	if (entry->next)
		replace_earliest_run(
			queue, (struct sorted_run){ entry->next->time, run.arrival, entry->next });
	else
		replace_earliest_run(queue, queue->heap.items[--queue->heap.count]);
	if (entry == queue->newest)
		queue->newest = NULL;
	queue->popped = entry;
	*record = (struct queued_record){ entry->time, entry->bytes, entry->size, entry->tag };
	return true;
}

bool event_queue_is_over_cap(const struct event_queue *queue)
{
	return queue->bytes > queue->byte_cap;
}
