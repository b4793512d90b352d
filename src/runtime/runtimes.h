/* The table of runtimes. Nothing outside src/runtime and bpf/runtime names one. */
#pragma once

#include "runtime/runtime.h"

/* Speaks for all of them. */
extern const struct rule_advisor runtime_advisor;
