/* Takes the stacks of the threads that are off the CPU already, without waking or stopping them. */
#pragma once

#include "capture/runtime_loader.h"

/* Gives the sink an EVENT_SWITCH_OUT at `time` for each. */
int sleepers_describe(const struct programs *programs, const struct runtime_loader *runtimes,
		      uint64_t time, uint32_t event_type, const struct event_sink *sink,
		      struct error *err);
