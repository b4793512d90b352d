/* The part of top's filter that keys have set. It narrows what the command line gave. */
#pragma once

#include "analysis/filter.h"

#define TYPED_SIZE 256

/* Each is a pattern of a struct filter, or "" to leave that part as given. */
struct focus {
	char function[4 * TYPED_SIZE + 2];
	char process[TYPED_SIZE], thread[TYPED_SIZE], host[TYPED_SIZE], event[TYPED_SIZE];

	char typed[TYPED_SIZE]; /* what `function` was made from, if it was typed */
};

/* The filter points into the focus afterwards. */
void focus_apply(const struct focus *focus, const struct filter *given, struct filter *filter);

/* Keeps the stacks with a name that holds `typed`, in either case. */
void focus_on_typed(struct focus *focus);

/* Keeps the stacks that hold this function or mark. */
void focus_on_name(struct focus *focus, const char *name);

/* Keeps the thread's process, on its host if there are several; or only the thread. */
void focus_on_process(struct focus *focus, const struct catalog *catalog, uint32_t thread);
void focus_on_thread(struct focus *focus, const struct catalog *catalog, uint32_t thread);

/* False if the view has no other event. */
bool focus_on_next_event(struct focus *focus, const struct view *view);

/* Lets go of the function, or else the process, or else the event. False if there is none. */
bool focus_widen(struct focus *focus);
