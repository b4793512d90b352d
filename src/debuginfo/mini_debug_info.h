/* MiniDebugInfo: a compressed ELF file inside a stripped one, with its local functions' symbols. */
#pragma once

#include "binary/image.h"

/* 0, -ENOENT if the binary has none, or another negative errno if it is damaged. */
int mini_debug_info_open(struct image *binary, struct image **image);
