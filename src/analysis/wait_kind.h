/* What a thread was waiting for, going by the names on its stack. */
#pragma once

#include "analysis/view.h"

/* A stack that has signs of several kinds is of the first: a page fault may wait for the disk. */
enum wait_kind {
	WAIT_NONE, /* it was running */
	WAIT_RUN_QUEUE,
	WAIT_PAGE_FAULT,
	WAIT_DISK,
	WAIT_NETWORK,
	WAIT_PIPE,
	WAIT_TERMINAL,
	WAIT_LOCK,
	WAIT_TIMER,
	WAIT_CHILD,
	WAIT_SIGNAL,
	WAIT_POLL, /* for any of several descriptors, and the callers' names do not say why */
	WAIT_OTHER,
	WAIT_KIND_COUNT
};

struct wait_class {
	enum wait_kind kind;
	bool may_be_idle; /* a thread that has nothing to do may wait so */
};

/* It remembers what it has learnt of each name. */
struct wait_classifier {
	const struct view *view;
	uint8_t *by_location, *by_label; /* a wait_kind, or 0 until it is known */
};

/* False when memory runs out. */
bool wait_classifier_init(struct wait_classifier *classifier, const struct view *view);
void wait_classifier_deinit(struct wait_classifier *classifier);

struct wait_class classify_wait(const struct wait_classifier *classifier,
				const struct view_stack *stack);

/* "lock", "page fault" and so on. */
const char *wait_kind_name(enum wait_kind kind);
