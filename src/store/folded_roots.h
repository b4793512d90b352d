/*
 * Folded text does not say what the first name on a line is. perf's scripts and lbrstack put the
 * process's name there; py-spy, async-profiler, pprof and DTrace put the outermost function.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Judges by the text's first lines. Where they show neither, it is the process's name. */
bool folded_lacks_comms(const char *text, size_t size);
