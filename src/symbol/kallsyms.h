/* The kernel's functions, as /proc/kallsyms lists them. */
#pragma once

#include "base/array.h"
#include "binary/image.h"

struct kernel_symbol {
	uint64_t start;
	uint32_t name, owner; /* offsets in `names`. The kernel's own symbols have owner 0: "". */
};

/* A zeroed one is empty. */
struct kallsyms {
	ARRAY(struct kernel_symbol) symbols; /* by address */
	ARRAY(char) names;
	struct address_range text;	 /* of the kernel itself; zero if addresses are hidden */
	struct address_range entry_text; /* the assembly through which it is entered */
};

/* Reads from the descriptor's position to its end. False when memory runs out. */
bool kallsyms_read(struct kallsyms *table, int fd);
void kallsyms_deinit(struct kallsyms *table);

/* Reads only as far as the symbol "_text". 0 if it is hidden. */
uint64_t kallsyms_read_text_start(int fd);

/* The last function that starts at or before the address, or NULL. Symbols have no sizes. */
const struct kernel_symbol *kallsyms_before(const struct kallsyms *table, uint64_t address);

static inline const char *kallsyms_string(const struct kallsyms *table, uint32_t offset)
{
	return table->names.items + offset;
}
