/* Puts a runtime's frames in their places among the native ones. */
#pragma once

#include "resolve/frame_list.h"
#include "resolve/script_names.h"

struct interleaving {
	struct catalog *catalog;
	struct script_names *names;
	const struct runtime_host *host;
	struct runtime_items items;
	/* For each step of the walk, where its return address lay. It may end early. */
	struct address_list slots;
};

/*
 * An evaluator that is left without frames gets a mark. Returns whether every frame has its name,
 * and none is left to a perf map, so that the same input would always give this result.
 */
bool interleave(const struct interleaving *input, const struct frame_list *native,
		struct frame_list *out);
