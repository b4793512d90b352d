/* Finds out where a running JVM keeps what HotSpot's pass reads. */
#pragma once

#include "runtime/runtime.h"

int java_study(struct runtime_host *host, uint32_t tid, struct error *err);
bool java_has_freed_nothing(const struct runtime_host *host, uint64_t since);
void *java_new_state(void);
void java_free_state(void *state);
