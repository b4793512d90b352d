/* Prints each sample of a session as it comes. */
#pragma once

#include "output/trace_text.h"
#include "session/session.h"

struct trace_options {
	struct trace_format format;
	const struct filter *filter;
	bool is_live;
};

/* Runs until the session ends, or until nobody reads the stream any more. */
int trace_run(struct session *session, FILE *stream, const struct trace_options *options,
	      struct error *err);
