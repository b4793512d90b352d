/* One event and its stack, as text. */
#pragma once

#include <stdio.h>

#include "model/run.h"

struct trace_format {
	bool lines, no_inline, full_names;
};

/* The sample's locations must be named. Its time is shown from the run's start. */
void trace_text_write(FILE *stream, const struct catalog *catalog, const struct run *run,
		      const struct sample *sample, const struct trace_format *format);
