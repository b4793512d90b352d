/* The flow of control that counted branches show, as blocks and the edges between them. */
#pragma once

#include "model/branch_count.h"

typedef ARRAY(struct branch_count) branch_list;

/* Blocks are cut wherever a run starts or ends. One lasts until the next begins. */
struct flow_block {
	uint64_t space; /* the module and the version */
	uint64_t address;

	uint64_t count;	   /* of the runs that cover it; 0 in a gap */
	uint64_t started;  /* of those that begin here */
	uint32_t location; /* 0 if none does */
	bool ends_in_call;
};

/* A call leads to its return address, and not into the callee. */
struct flow_edge {
	uint32_t from, to; /* indexes of blocks */
	uint64_t count;
};

struct flow_graph {
	ARRAY(struct flow_block) blocks; /* in the order of their addresses */
	ARRAY(struct flow_edge) edges;	 /* by `from` */
};

/* Zero the graph first. False when memory runs out. */
bool flow_graph_build(struct flow_graph *graph, const struct catalog *catalog,
		      const branch_list *branches);
void flow_graph_deinit(struct flow_graph *graph);

/* How many runs cover the location. */
uint64_t flow_graph_count_at(const struct flow_graph *graph, const struct location *location);
