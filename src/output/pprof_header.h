/* What a pprof profile says of itself: what its values measure, and for how long. */
#pragma once

#include "analysis/view.h"
#include "output/pprof_stream.h"

/* Write it before the samples. */
void pprof_header_write(struct pprof_stream *stream, const struct view *view, bool is_compact);
