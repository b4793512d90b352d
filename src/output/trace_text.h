/* One event and its stack, as text. */
#pragma once

#include <stdio.h>

#include "analysis/view.h"

struct trace_format {
	bool lines, no_inline, full_names;
	bool shows_clock; /* rather than seconds since the run's start, where the date is known */
	enum frame_choice frames;
	enum frame_set frame_set;
};

/* The sample's locations must be named. */
void trace_text_write(FILE *stream, const struct catalog *catalog, const struct run *run,
		      const struct sample *sample, const struct trace_format *format);
