/* Finds V8 in a binary, and its layout in the v8dbg symbols that Node exports for debuggers. */
#pragma once

#include "runtime/runtime.h"

bool v8_is_in(struct image *image);
int v8_study(struct runtime_host *host, uint32_t tid, struct error *err);
