/* One thread's samples, stacks and functions, as columns of the Firefox Profiler's format. */
#pragma once

#include "base/clock.h"
#include "output/json_stream.h"

struct firefox_moment {
	uint32_t track, node;
	uint64_t time; /* since the profile's start */
	uint64_t weight;
};

static inline double milliseconds(uint64_t nanoseconds)
{
	return (double)nanoseconds / NS_PER_MS;
}

/* Adds the tables to the thread's object, which is open and has other members. */
void firefox_write_tables(struct json_stream *stream, const struct view *view,
			  const struct firefox_moment *moments, size_t count);

/* The list that the tables' categories are indexes in. NULL means no memory. */
json_t *firefox_categories(void);
