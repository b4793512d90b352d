/* Turns the records of bpf/abi.h into events. */
#pragma once

#include "bpf/calls/abi.h"
#include "bpf/runtime/abi.h"
#include "model/event.h"
#include "perf/event_queue.h"

/* Serves one CPU's ring. Only `cpu` has to be set. */
struct bpf_decoder {
	uint32_t cpu;
	/* The stack that is being pieced together. */
	struct record_head owner;
	ARRAY(uint8_t) copy;
	/* The branches of the sample that comes next. */
	struct record_head branch_owner;
	struct taken_branch branches[MAX_BRANCHES];
	uint32_t branch_count;
	struct call_record call;	/* the last one */
	struct sleep_record sleep;	/* the last one */
	struct runtime_record *runtime; /* the last one; NULL until there is one */
	char comm[TASK_NAME_SIZE + 1], waker_comm[TASK_NAME_SIZE + 1];
};

void bpf_decoder_deinit(struct bpf_decoder *decoder);

/*
 * False if the record is only a part of an event. A sample's `event_type` is left as the event's
 * index, for the caller to look up. The event points into the record and the decoder.
 */
bool bpf_decode(struct bpf_decoder *decoder, const void *record, struct event *event);
