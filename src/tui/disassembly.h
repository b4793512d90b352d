/* x86-64 instructions as text, in Intel's syntax. */
#pragma once

#include "binary/image.h"

struct instruction_text {
	unsigned length; /* in the image */
	char text[256];
};

/* False if the image has no valid instruction there. A direct call or jump names its target. */
bool disassemble(struct image *image, uint64_t address, struct instruction_text *instruction);

/* The symbol that holds the address, or NULL. */
const struct image_symbol *symbol_around(struct image *image, uint64_t address);
