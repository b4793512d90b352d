/* The inlined functions, files and lines that a Go binary's own table tells of. */
#pragma once

#include "runtime/go/go_table.h"
#include "symbol/finding.h"

/* Fills in frames as in a finding, and returns how many. 0 if the table cannot tell. */
size_t go_lookup(const struct go_table *table, struct image *image, uint64_t function_data,
		 uint64_t address, struct source_frame frames[SOURCE_FRAMES_MAX]);
