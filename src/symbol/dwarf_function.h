/* The name of a function, from its entry in the DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "symbol/finding.h"

/* Qualified names are slow to work out, so they are kept. They last until the next clearing. */
struct dwarf_functions {
	struct table qualified_names;
	bool out_of_memory;
};

void dwarf_functions_init(struct dwarf_functions *functions);

/* Leaves it empty and usable. */
void dwarf_functions_clear(struct dwarf_functions *functions);

/* Sets the frame's symbol or its source name. False if it has neither. `language` is a DW_LANG. */
bool dwarf_functions_name(struct dwarf_functions *functions, Dwarf_Die *function, int language,
			  struct source_frame *frame);
