/* Rules for code that a process has generated, from a snapshot of its bytes. */
#pragma once

#include "unwind/rule_table.h"

struct code_snapshot {
	uint64_t address;
	const uint8_t *bytes;
	size_t size;
};

struct generated_function {
	struct rule_table rules;
	/* Eight of its bytes. Other code in its place, with another frame, would differ there. */
	uint64_t witness_address, witness;
	bool keeps_frame_pointer;
};

typedef ARRAY(struct generated_function) generated_list;

/*
 * Appends the functions that the snapshots hold, which are in order of address. With a `style`,
 * they are traces. False when memory runs out.
 */
bool generated_find_functions(const struct code_snapshot *snapshots, size_t count,
			      const struct trace_style *style, generated_list *functions);
