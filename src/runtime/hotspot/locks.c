#include "runtime/hotspot/locks.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"

#define LOCKS "java.util.concurrent.locks."

static bool enters_monitor(const char *function)
{
	const char *method =
		text_starts_with(function, "ObjectMonitor::") ? strrchr(function, ':') + 1 : "";

	return strncasecmp(method, "enter", strlen("enter")) == 0 ||
	       strncasecmp(method, "reenter", strlen("reenter")) == 0;
}

/* Conditions, latches and queues park through the same classes, but not through these. */
static bool takes_lock(const char *function)
{
	return text_starts_with(function, LOCKS "Reentrant") ||
	       text_starts_with(function, LOCKS "StampedLock");
}

static bool is_part_of_locking(const char *function)
{
	return text_starts_with(function, LOCKS) || text_ends_with(function, ".Unsafe.park") ||
	       text_starts_with(function, "java.lang.Object.wait");
}

bool java_waits_for_lock(struct lock_wait *wait)
{
	bool is_parked = false, is_locking = false;

	for (size_t i = 0; i < wait->caller_count; i++) {
		const char *function = wait->callers[i].function;

		if (strcmp(wait->callers[i].library, "[java]") == 0 &&
		    !is_part_of_locking(function)) {
			wait->taker = is_locking ? function : NULL;
			break;
		}
		is_parked |= text_ends_with(function, ".Unsafe.park");
		is_locking |= enters_monitor(function) || (is_parked && takes_lock(function));
	}
	return is_locking;
}
