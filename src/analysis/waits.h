/* Where threads waited: by kind, and by the program's own functions. */
#pragma once

#include "analysis/own_code.h"
#include "analysis/wait_kind.h"

#define WAKERS_OF_A_PLACE 3

/* All the threads of one name. */
struct named_waker {
	uint32_t comm;
	uint64_t weight;
};

struct wait_place {
	struct own_calls calls;
	uint32_t comm; /* of the threads that waited */
	uint16_t kind;
	/* They sat here for most of the run, and woke far less often than other threads. */
	uint16_t is_idle;

	uint32_t thread_count;
	uint64_t weight, samples;
	struct view_stack heaviest;
	struct named_waker wakers[WAKERS_OF_A_PLACE]; /* heaviest first; unused ones weigh 0 */
};

struct waits {
	ARRAY(struct wait_place) places; /* heaviest first, and the idle after all the others */
	uint64_t by_kind[WAIT_KIND_COUNT], total; /* these leave out the idle places */
};

/* The waits must be zeroed. False when memory runs out. */
bool waits_gather(struct waits *waits, const struct view *view);

static inline void waits_deinit(struct waits *waits)
{
	array_deinit(&waits->places);
}
