/* The sampling thread: it reads the session all the time, and makes the profiles on order. */
#pragma once

#include "report/report.h"
#include "serve/exchange.h"
#include "session/session.h"

struct sampler_options {
	struct view_options view;
	enum naming_quality naming;
	uint64_t window; /* nanoseconds that the flame graph looks back */
};

/* Returns when the session ends. Profiles that are under way get what has been gathered. */
int sampler_run(struct session *session, const struct sampler_options *options,
		struct exchange *exchange, struct error *err);
