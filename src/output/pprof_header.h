/* What a pprof profile says of itself: what its values measure, and for how long. */
#pragma once

#include "analysis/view.h"
#include "output/pprof_stream.h"

/* Returns how many values each sample has: its count, and then perhaps its period. */
size_t pprof_header_write(struct pprof_stream *stream, const struct view *view);
