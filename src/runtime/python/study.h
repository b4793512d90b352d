/* Finds CPython in a binary, by the symbols that it must export, and works out its layout. */
#pragma once

#include "runtime/runtime.h"

bool python_is_in(const struct binary *binary);
int python_study(struct runtime_host *host, uint32_t tid, struct error *err);
