/* Finds the variable at an address, in a binary's symbols. */
#pragma once

#include "binary/image.h"

struct variable {
	const char *name; /* as linked; it lasts as long as the image */
	uint64_t offset;  /* of the address, from its start */
};

/* Whether the address lies in the binary's writable data. */
bool variable_may_lie_at(const struct image *image, uint64_t address);

/* It looks through all symbols. */
bool variable_find(const struct image *image, uint64_t address, struct variable *variable);
