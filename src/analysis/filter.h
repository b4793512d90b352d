/* Which samples and frames to show. A zeroed filter passes everything. */
#pragma once

#include "analysis/view.h"

struct cpu_range {
	uint32_t first, last;
};

/* A pattern is a name, or a shell wildcard. A list has commas between its items. */
struct filter {
	/* These apply as samples arrive, since a profile keeps neither CPUs nor times. */
	ARRAY(struct cpu_range) cpus;
	struct time_range time;

	/* These apply to each view, and so may change at any time. */
	const char *processes; /* a list of pids and patterns */
	const char *threads;   /* a list of tids and patterns */
	const char *hosts;     /* a list of patterns */
	const char *event;     /* a pattern, or "all" */
	const char *function;  /* a pattern: only stacks with such a function or mark pass */
	unsigned states;       /* a bit for each thread_state that passes; 0 passes all */
	enum frame_choice frames;
};

void filter_deinit(struct filter *filter);

bool filter_is_empty(const struct filter *filter);

/* Whether it looks at the frames of a stack. */
static inline bool filter_reads_stacks(const struct filter *filter)
{
	return filter->function || filter->frames != FRAMES_ALL;
}

/* Also trims a sleep to the span, which is what the filter's time means for a run with this start.
 */
bool filter_admit_sample(const struct filter *filter, uint64_t start, struct time_span span,
			 struct sample *sample);

bool filter_passes_thread(const struct filter *filter, const struct catalog *catalog,
			  uint32_t thread);

/* Whether the location is in the filter's function, inlined or not. */
bool filter_wants_location(const struct filter *filter, const struct catalog *catalog,
			   uint32_t location);

/* All that a view would apply, for a caller that takes samples one by one. Name them first. */
bool filter_passes_sample(const struct filter *filter, const struct catalog *catalog,
			  const struct sample *sample);

bool pattern_matches(const char *pattern, const char *name);
