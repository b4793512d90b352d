/* Keeps a capture right as things change under it: short lives, children, CPUs and rivals. */
#pragma once

#include "base/clock.h"
#include "capture/capture_state.h"

#define WATCH_INTERVAL (500 * NS_PER_MS)

/* Takes each fork and exit of a target. */
int watch_birth_or_death(struct capture *capture, const struct event *event, struct error *err);

/* Does its checks once in each WATCH_INTERVAL, however often it is called. */
int watch_health(struct capture *capture, struct error *err);

void watch_cpus(struct capture *capture);
