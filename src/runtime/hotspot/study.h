/* Finds out where a running JVM keeps what HotSpot's pass reads. */
#pragma once

#include "runtime/runtime.h"

int java_study(struct runtime_host *host, uint32_t tid, struct error *err);
void java_free_state(void *state);
