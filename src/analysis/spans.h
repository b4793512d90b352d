/* How long each timed function took, or each lock was waited for. */
#pragma once

#include "analysis/view_builder.h"

#define SPAN_BUCKETS 64
#define SLOWEST_SPANS 5

/* One call, or one wait. */
struct span {
	uint32_t group;
	uint32_t stack; /* in the view's `stacks` */
	uint64_t time, duration;
};

/* A stack that waited for a lock, or one that released it to a waiter. */
struct span_party {
	uint32_t group, is_holder, node;

	uint64_t total;
};

/* The calls of one probe, or the waits for one lock. Times are nanoseconds. */
struct span_group {
	const char *name;
	uint32_t id;
	uint64_t count, total, median, percentile_99, longest;
	uint64_t buckets[SPAN_BUCKETS];	    /* the counts from 2^index up to twice that */
	struct span slowest[SLOWEST_SPANS]; /* as many as `count` allows */
	size_t first_party, party_count;    /* waiters and then holders, each heaviest first */
};

struct spans {
	bool are_locks;
	ARRAY(struct span_group) groups; /* by total */
	ARRAY(struct span_party) parties;
};

/* The spans must be zeroed, and stay so in other profiles. The view gains the holders' nodes. */
int spans_gather(struct spans *spans, struct view *view, struct error *err);

static inline void spans_deinit(struct spans *spans)
{
	array_deinit(&spans->groups);
	array_deinit(&spans->parties);
}
