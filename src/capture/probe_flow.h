/* The instructions that a call can run in its own frame: its function's, and all that it jumps to.
 */
#pragma once

#include "base/table.h"
#include "bpf/calls/abi.h"
#include "unwind/x86/op.h"

enum step_end {
	END_OF_NOTHING,
	END_BY_RETURN,
	END_BY_JUMP, /* to another binary, by a pointer, or into code that is not known */
};

struct flow_step {
	uint64_t address;

	struct op op;
	uint64_t target;    /* of a direct jump, if that is in the flow */
	const char *import; /* "name@plt", if it jumps there */
	uint8_t end;	    /* an enum step_end */
	uint8_t condition;
	bool falls_through;
	bool is_emulated;    /* a probe here costs one trap; any other is also single-stepped */
	bool is_plain;	     /* it only computes or moves, so a probe can stand on either side */
	bool may_wait;	     /* for a page: it touches memory that need not be in use */
	bool is_entered;     /* other ways lead here than the flow's edges */
	uint32_t last_visit; /* for searches */
};

struct flow_edge {
	uint64_t to, from;
	enum site_way way;
};

struct probe_flow {
	struct image *image;
	const char *path;
	struct table steps;
	ARRAY(struct flow_edge) edges; /* by `to`, once it is linked */
	range_list functions;
	bool may_lack_code; /* that only an indirect jump leads to */
	bool out_of_memory;
};

void probe_flow_init(struct probe_flow *flow, struct image *image, const char *path);
void probe_flow_deinit(struct probe_flow *flow);

/* Adds all that a call of this address can run. False unless a known function starts there. */
bool probe_flow_add(struct probe_flow *flow, uint64_t entry);

/* Call it after the last function has been added. */
void probe_flow_link(struct probe_flow *flow);

static inline struct flow_step *probe_flow_step(const struct probe_flow *flow, uint64_t address)
{
	return table_find(&flow->steps, &address);
}

/* The edges that lead to an address. Returns how many there are. */
size_t probe_flow_arrivals(const struct probe_flow *flow, uint64_t address,
			   const struct flow_edge **edges);

/* Whether it jumps to a function that returns its first argument, as calloc does to memset. */
bool probe_flow_returns_argument(const struct flow_step *step);

enum call_convention probe_convention(struct image *image, uint64_t address);
