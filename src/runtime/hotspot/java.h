/* Java's compiled methods keep rbp only on request, and the stack does not show if they do. */
#pragma once

#include "process/process.h"

/*
 * Call it after each new mapping of a live process. Once it has both a JVM and generated code, this
 * sets `has_frameless_jit` unless the JVM is seen to keep rbp. It says so of the first such JVM.
 */
void java_note_mapping(struct process *process, uint32_t tid, const struct mapping *mapping,
		       bool *has_warned);
