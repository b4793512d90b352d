/*
 * Mends two things in a table of lines that libdw would misread.
 *
 * A linker leaves the lines of the functions that it has discarded at address 0 and up, where a
 * large one overlaps real code. libdw sorts all of a unit's rows together, and so mixes them up.
 *
 * libdw reads only the first byte of an extended instruction's length. Zig pads with longer ones.
 */
#pragma once

#include "debuginfo/dwarf_file.h"

/*
 * Changes our copy of the program at this offset in .debug_line. Sequences that start below
 * `code_start` count as discarded. Call it before libdw reads that program.
 */
void line_program_mend(struct dwarf_file *file, uint64_t offset, uint64_t code_start);
