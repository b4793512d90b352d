/* V8, which runs JavaScript in Node. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime v8_runtime;
