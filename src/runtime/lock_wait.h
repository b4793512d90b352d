/* --locks: how a runtime tells waits for its own locks from idling. Their futexes look alike. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MAX_WAIT_CALLERS 32
#define LOCK_NAME_SIZE 256

struct wait_caller {
	const char *library, *function;
};

struct lock_wait {
	struct wait_caller callers[MAX_WAIT_CALLERS]; /* nearest first, with the inlined ones */
	size_t caller_count;
	/*
	 * Where a thread sleeps on a futex of its own, the lock's address is unknown. The runtime
	 * then gives either the lock's name, or the function that wants it.
	 */
	const char *name, *taker;
};
