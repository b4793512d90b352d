/* Takes the stacks of the threads that are off the CPU already, without waking or stopping them. */
#pragma once

#include "capture/runtime_loader.h"

/* Gives the sink an EVENT_SWITCH_OUT for each, with the time and the event type of `common`. */
int sleepers_describe(const struct programs *programs, const struct runtime_loader *runtimes,
		      struct sleep_starts starts, const struct event *common,
		      const struct event_sink *sink, struct error *err);
