/* Lays a lone stack beside the merged one. Private to src/analysis. */
#pragma once

#include "analysis/comparison.h"

/* A stack's user frames and marks, leaf first. */
struct user_frames {
	ARRAY(const struct frame *) list;
};

/* False when memory runs out. */
bool user_frames_list(struct user_frames *frames, const struct catalog *catalog, uint32_t stack);

/* Whether it is a tail-caller that the merge recovered, of which the stack holds no trace. */
bool frame_is_recovered(const struct catalog *catalog, const struct frame *frame);

struct alignment {
	enum verdict verdict;
	struct column column;
	ARRAY(uint32_t) matches; /* where the true frames stand in the merged stack, rising */
};

/* Replaces what the alignment held. False when memory runs out. */
bool align_stacks(struct alignment *alignment, const struct catalog *catalog,
		  const struct user_frames *merged, const struct user_frames *lone);
void alignment_deinit(struct alignment *alignment);
