/* Prints each sample of a live session as it comes. */
#pragma once

#include "output/trace_text.h"
#include "session/session.h"

/* Runs until the session ends, or until nobody reads the stream any more. */
int trace_run(struct session *session, FILE *stream, const struct trace_format *format,
	      struct error *err);
