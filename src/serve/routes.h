/* Decides what a request gets, without any I/O. Nothing in a request names a file or a target. */
#pragma once

#include "serve/exchange.h"
#include "serve/secrets.h"

#define MAX_PROFILE_SECONDS 3600

/* A header or a parameter that is absent is NULL. */
struct request {
	const char *method, *path;
	const char *host, *authorization;
	const char *seconds, *max_samples, *max_bytes;
	bool has_body;
};

enum route {
	ROUTE_REFUSED,
	ROUTE_METRICS,
	ROUTE_HEALTH,
	ROUTE_JOB,
};

struct decision {
	enum route route;
	unsigned status;    /* of a refusal */
	const char *reason; /* likewise */
	struct order order; /* of a job; no duration asks the flame graph for its whole window */
};

struct decision route_request(const struct request *request, const struct secrets *secrets,
			      bool checks_host);
