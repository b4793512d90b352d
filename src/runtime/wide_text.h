/* Runtimes keep text as Unicode code points of 1, 2 or 4 bytes each. */
#pragma once

#include "base/cursor.h"

#define WIDE_TEXT_ROOM(size) (3 * (size) + 1)

/* NULs, and code points that are no characters, become U+FFFD. False if it does not fit. */
bool wide_text_to_utf8(struct cursor text, unsigned width, char *out, size_t size);
