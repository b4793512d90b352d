#include "runtime/python/python.h"

#include <string.h>

#include "base/text.h"
#include "bpf/runtime/python.h"
#include "runtime/python/linking.h"
#include "runtime/python/names.h"
#include "runtime/python/study.h"

static const uint8_t program[] __attribute__((aligned(8))) = {
#include <python.bpf.h>
};

static void read_frames(struct runtime_pass *pass)
{
	python_read_frames(pass);
}

static bool describe(struct runtime_pass *pass)
{
	return python_describe(pass);
}

/* A program that has the interpreter linked in has functions of its own beside it. */
static bool is_plumbing(const char *library, const char *function)
{
	return text_starts_with(library, "python") || text_starts_with(library, "libpython") ||
	       text_starts_with(function + (function[0] == '_'), "Py");
}

/* The GIL is the interpreter's only use of a condition variable: its locks are semaphores. */
static const char *explain_wait(const char *function)
{
	const bool is_wait =
		strstr(function, "pthread_cond_timedwait") || strstr(function, "pthread_cond_wait");

	return is_wait ? "[waiting for the GIL]" : NULL;
}

/* The standard library also sleeps on a lock in order to wait for an event, in these. */
static bool is_idling(const struct wait_caller *caller)
{
	static const char *const ends[] = {
		"wait (threading.py)",	    "_wait_for_tstate_lock (threading.py)",
		"_shutdown (threading.py)", "_worker (thread.py)",
		"_handle_tasks (pool.py)",  "dequeue (handlers.py)"
	};

	for (size_t i = 0; i < COUNT_OF(ends); i++)
		if (text_ends_with(caller->function, ends[i]))
			return true;
	return strstr(caller->function, "SimpleQueue") ||
	       text_starts_with(caller->library, "_queue.");
}

static bool waits_for_lock(struct lock_wait *wait)
{
	bool is_locking = false, is_parked = false;

	for (size_t i = 1; i < wait->caller_count; i++) {
		const struct wait_caller *caller = &wait->callers[i];

		if (explain_wait(caller[-1].function) &&
		    is_plumbing(caller->library, caller->function)) {
			wait->name = "GIL";
			return true;
		}
		if (is_idling(caller))
			return false;
		if (strcmp(caller->library, "[python]") == 0) {
			wait->taker = is_parked ? caller->function : NULL;
			return is_locking || is_parked;
		}
		is_locking |= text_starts_with(caller->function, "PyThread_acquire_lock");
		is_parked |= strstr(caller->function, "Mutex_Lock") != NULL &&
			     is_plumbing(caller->library, caller->function);
	}
	return false;
}

const struct runtime python_runtime = {
	.name = "Python",
	.command = "python",
	.is_in = python_is_in,
	.study = python_study,
	.is_set_by_binary = true,
	.makes_stubs = true,
	.program = program,
	.program_size = sizeof(program),
	.read_frames = read_frames,
	.describe = describe,
	.is_linking = python_is_linking,
	.add_location = python_add_location,
	.waits_for_lock = waits_for_lock,
	.language = "python",
	.has_evaluator = true,
	.is_plumbing = is_plumbing,
	.explain_wait = explain_wait,
};
