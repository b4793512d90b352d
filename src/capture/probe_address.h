/* Judges an address that is to be probed. A breakpoint inside an instruction or in data does harm.
 */
#pragma once

#include "binary/image.h"

/* Fails, and says why, unless an instruction is known to start there. `path` is the binary's. */
int probe_address_check(struct image *image, const char *path, uint64_t address, struct error *err);
