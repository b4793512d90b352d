/* Turns a note of HotSpot's pass into Java methods and lines. */
#pragma once

#include "runtime/runtime.h"

uint32_t java_add_location(const struct runtime_host *host, struct catalog *catalog,
			   const struct runtime_item *frame, struct runtime_note note);
