/* A part of a run, as the user names it: by seconds since the start, or by the clock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum time_kind {
	TIME_OPEN, /* the run's own start or end */
	TIME_SINCE_START,
	TIME_OF_DAY, /* since midnight, in the local time zone */
	TIME_SINCE_EPOCH,
};

struct time_bound {
	enum time_kind kind;
	uint64_t nanoseconds;
};

/* A zeroed range is the whole run. */
struct time_range {
	struct time_bound from, until;
};

/* Nanoseconds since a run's start. */
struct time_span {
	uint64_t from, until;
};

#define WHOLE_RUN ((struct time_span){ 0, UINT64_MAX })

static inline bool time_range_is_whole(const struct time_range *range)
{
	return range->from.kind == TIME_OPEN && range->until.kind == TIME_OPEN;
}

static inline bool time_range_needs_date(const struct time_range *range)
{
	return range->from.kind >= TIME_OF_DAY || range->until.kind >= TIME_OF_DAY;
}

/* `start` is the run's, since 1970. If that is 0, a range that needs it gives an empty span. */
struct time_span time_range_resolve(const struct time_range *range, uint64_t start);
