/* Names a Python frame from the note of its code object. */
#pragma once

#include "runtime/runtime.h"

uint32_t python_add_location(const struct runtime_host *host, struct catalog *catalog,
			     const struct runtime_item *frame, struct runtime_note note);
