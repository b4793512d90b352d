/* Names a JavaScript frame from its note, with the functions that were inlined there. */
#pragma once

#include "runtime/runtime.h"

uint32_t v8_add_location(const struct runtime_host *host, struct catalog *catalog,
			 const struct runtime_item *frame, struct runtime_note note);
