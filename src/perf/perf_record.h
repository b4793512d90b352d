/* Reads the records that the kernel's perf events write, from a ring or from a file. */
#pragma once

#include <linux/perf_event.h>

#include "model/event.h"
#include "model/run.h"

/* More than any LBR holds. */
#define PERF_MAX_BRANCHES 64

/* How one event's records are laid out, and what they mean. */
struct perf_layout {
	uint64_t sample_type, read_format, branch_sample_type, user_registers;
	uint64_t period;     /* for samples that do not carry theirs */
	uint32_t event_type; /* in the catalog */
	uint32_t max_chain;
	enum loss_kind ring_loss; /* what a full ring loses: sideband, if the event never samples */
	bool has_trailer;	  /* records other than samples end in a time and an id */
	bool has_user_chain;
	bool is_precise;
	bool is_user_only;
	bool uses_nmi;	 /* it can strike where the kernel has interrupts off */
	bool is_foreign; /* the machine was not x86-64; for the caller to set */
};

enum perf_record_kind {
	PERF_YIELDS_EVENT,
	PERF_YIELDS_KERNEL_MAPPING, /* an EVENT_MAPPING of the kernel or one of its modules */
	PERF_YIELDS_BPF_FUNCTION,   /* an EVENT_MAPPING whose path is the function's symbol */
	PERF_YIELDS_DEFERRED_CHAIN, /* the user `chain` of the samples with this `cookie` */
	PERF_YIELDS_NOTHING,	    /* a known record that says nothing about stacks */
	PERF_IS_UNKNOWN,
	PERF_IS_MALFORMED,
};

/* The event points into this and into the record's bytes. */
struct perf_record {
	struct event event;
	bool awaits_chain; /* the user chain follows in a record of its own */
	uint64_t cookie;
	/* The group's counters, where one event samples for all: see perf_record_counter. */
	const uint64_t *counters;
	uint32_t counter_count;

	uint64_t address;
	uint64_t registers[REGISTER_COUNT];
	struct branch branches[PERF_MAX_BRANCHES];
};

struct perf_counter {
	uint64_t id, value;
};

void perf_layout_init(struct perf_layout *layout, const struct perf_event_attr *attr,
		      uint32_t event_type);

/* In each of these, `header` is aligned to 8 and starts `header->size` readable bytes. */
enum perf_record_kind perf_record_parse(const struct perf_layout *layout,
					const struct perf_event_header *header,
					struct perf_record *record);

/* These read one field, cheaply. They return 0 if the record lacks it. */
uint64_t perf_record_time(const struct perf_layout *layout, const struct perf_event_header *header);
uint64_t perf_record_id(const struct perf_layout *layout, const struct perf_event_header *header);

struct perf_counter perf_record_counter(const struct perf_layout *layout,
					const struct perf_record *record, uint32_t index);

/* Gives a sample that awaits its chain the user frames, which must outlive it. */
void perf_record_join_chain(struct perf_record *record, struct address_list chain);
