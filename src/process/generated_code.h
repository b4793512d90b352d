/*
 * What has been read of the code that one live process has generated. Code that keeps rbp is left
 * to the walker. For other code, BPF copies stacks until it has been given the function's rules.
 */
#pragma once

#include "process/stub_areas.h"

struct process;

struct known_function {
	struct generated_function function;
	bool was_sampled;
};

struct generated_code {
	ARRAY(struct known_function) known; /* by address */
	stub_area_list stubs;
	uint32_t version; /* rises with each change that BPF must hear of */
	uint32_t miss_count;
	uint64_t spent_until; /* the time by which the reading so far will have been earned */
	bool has_frameless_code;
	bool is_left_to_walker; /* only copies that are made for another reason are read */
};

/* A thread at an instruction. */
struct generated_place {
	const struct process *process;
	const struct rule_advisor *advisor;
	uint32_t tid;
	uint64_t address;
	const uint64_t *seen; /* the eight bytes that were there at the time; NULL if unknown */
};

/* Makes `*code` if it is NULL. False when memory runs out. */
bool generated_code_watch(struct generated_code **code, bool is_left_to_walker);
void generated_code_free(struct generated_code *code);

/* Reads the process if need be. RULE_JIT if the code keeps rbp, or is not understood. */
struct rule generated_code_rule(struct generated_code *code, const struct generated_place *place);

/* Whether BPF should copy the stacks that meet code whose rules it lacks. `code` may be NULL. */
bool generated_code_wants_copies(const struct generated_code *code);
