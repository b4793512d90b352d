/*
 * A linker leaves the lines of the functions that it has discarded at address 0 and up, where a
 * large one overlaps real code. libdw sorts all of a unit's rows together, and so mixes them up.
 */
#pragma once

#include "debuginfo/dwarf_file.h"

/*
 * Moves the sequences that start below `code_start` out of the way, in our copy of the program at
 * this offset in .debug_line. Call it before libdw reads that program.
 */
void line_program_hide_discarded(struct dwarf_file *file, uint64_t offset, uint64_t code_start);
