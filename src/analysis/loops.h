/* The loops of a flow graph, and how often each goes round. */
#pragma once

#include "analysis/flow_graph.h"

/* Fewer entries than this say too little of a loop's trip count, or of where it starts. */
#define MIN_LOOP_ENTRIES 5

struct loop {
	uint32_t header; /* the location at which it is entered */
	uint64_t passes; /* through the header */
	uint64_t entries;
};

typedef ARRAY(struct loop) loop_list;

/* Adds the loops to the list, and uses up the graph's edges. False when memory runs out. */
bool loops_find(struct flow_graph *graph, loop_list *loops);

/* The mean number of passes for each entry, or 0 if that is unknown. */
static inline double loop_trips(const struct loop *loop)
{
	return loop->entries >= MIN_LOOP_ENTRIES ? (double)loop->passes / (double)loop->entries : 0;
}
