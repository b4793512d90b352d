/* The methods side by side, as text or json. */
#pragma once

#include <stdio.h>

#include "analysis/comparison.h"

/* `limit` is the most functions to list. 0 lists everything, and every frame of each exhibit. */
void comparison_write_text(FILE *stream, const struct comparison *comparison, size_t limit);

int comparison_write_json(FILE *file, const struct comparison *comparison, struct error *err);
