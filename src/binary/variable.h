/* Finds the variable at an address, in a binary's symbols. */
#pragma once

#include "binary/image.h"

struct variable {
	const char *name; /* as linked; it lasts as long as the image */
	uint64_t offset;  /* of the address, from its start */
};

/* It looks through all symbols, unless the address lies outside the binary's writable data. */
bool variable_find(const struct image *image, uint64_t address, struct variable *variable);
