/* What the code of an unknown JIT shows of itself, read from the running process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "process/process.h"

/* Whether a prologue that sets rbp leads to the instruction around `address`, with rbp left alone.
 */
bool generated_frame_is_built(const struct process *process, uint64_t address);
