/* The functions whose share changed, as text or json. */
#pragma once

#include <stdio.h>

#include "analysis/diff.h"

/* A `limit` of 0 lists every function. */
void diff_write_text(FILE *stream, const struct diff *diff, size_t limit);

int diff_write_json(FILE *file, const struct diff *diff, struct error *err);
