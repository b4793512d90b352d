/* Go's rules come from the stack heights that its runtime keeps for its own tracebacks. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime go_runtime;
