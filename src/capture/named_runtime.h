/*
 * Foresees the runtime that a command will start by way of env, a shell or a script. One that comes
 * as a surprise has no frames until BPF has verified its program.
 */
#pragma once

#include <limits.h>

#include "runtime/runtime.h"

/* Goes by the command's words, and by the #! lines of those that are scripts. May be NULL. */
const struct runtime *named_runtime_find(char *const *command, char program[PATH_MAX]);
