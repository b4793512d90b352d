/*
 * perf's rings, and the queue that puts their records in time order. A thread empties each ring as
 * it fills, so that nothing is lost while the reader builds rules or looks up names.
 */
#pragma once

#include "capture/perf_open.h"
#include "perf/event_queue.h"
#include "perf/perf_record.h"

struct rings;

/* One ring for each CPU, whose records have one layout. Its id tags them in the queue. */
struct ring_group {
	const struct perf_layout *layout; /* NULL for the records of BPF; must outlive the rings */
	size_t size; /* of each ring; halved until it may be locked in memory */
	bool wakes_at_once;
};

/* The type of a bare perf header that says: records of mappings may be lost from this time on. */
#define RING_OVERFLOW UINT32_MAX

#define ring_tag(group, cpu) ((uint32_t)(group) << 16 | (cpu))
#define ring_tag_group(tag) ((int)((tag) >> 16))
#define ring_tag_cpu(tag) ((tag)&0xffff)

struct rings *rings_new(void);
void rings_free(struct rings *rings);

/* Returns the group's id, or a negative errno. CPUs that are offline get no ring. */
int rings_add_group(struct rings *rings, const struct ring_group *group, const id_list *cpus,
		    struct error *err);

/* The descriptor of the event that owns a ring, or -1. */
int rings_owner(const struct rings *rings, int group, uint32_t cpu);

/* Shows each record that waits in a group's rings, and leaves it there. Only before rings_start. */
void rings_peek(struct rings *rings, int group,
		void (*show)(void *context, const struct perf_event_header *record), void *context);

int rings_start(struct rings *rings, struct error *err);

/* Readable when the thread has queued something. */
int rings_wakeup_fd(const struct rings *rings);

/* Queues all that the rings hold. Returns how many records no memory was found for, so far. */
uint64_t rings_collect(struct rings *rings);

/* As event_queue_pop. The bytes are a perf record, or a record of bpf/abi.h. */
bool rings_pop(struct rings *rings, uint64_t until, struct queued_record *record);
