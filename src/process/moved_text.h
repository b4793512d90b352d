/*
 * Huge-page tools copy a binary's code into anonymous memory at its old address. The kernel then
 * knows no file for it, but it is still that binary's code.
 */
#pragma once

#include "model/event.h"

/*
 * `neighbour` is the next mapping of a file after `mapping`. If that file's code belongs where
 * `mapping` is, and the process has the same bytes there, `mapping` becomes one of that file.
 * Returns whether it did.
 */
bool moved_text_recognise(uint32_t pid, const struct mapping_event *neighbour,
			  struct mapping_event *mapping);
