#include "serve/routes.h"

#include <microhttpd.h>

#include "base/clock.h"
#include "serve/address.h"

#define DEFAULT_DURATION (30 * NS_PER_SECOND) /* as in Go */

static const struct {
	const char *path;
	struct decision decision;
} routes[] = {
	{ "/", { ROUTE_JOB, .order.kind = JOB_FLAME_GRAPH } },
	{ "/debug/pprof/profile", { ROUTE_JOB, .order = { 0, JOB_PPROF, DEFAULT_DURATION } } },
	{ "/debug/pprof/compact",
	  { ROUTE_JOB, .order = { 0, JOB_PPROF, DEFAULT_DURATION, COMPACT_LIMITS } } },
	{ "/metrics", { ROUTE_METRICS } },
	{ "/healthz", { ROUTE_HEALTH } },
};

static struct decision refuse(unsigned status, const char *reason)
{
	return (struct decision){ ROUTE_REFUSED, status, reason };
}

/* An absent parameter leaves the number as it is. */
static bool read_number(const char *text, uint32_t least, uint32_t most, uint32_t *number)
{
	if (!text)
		return true;

	const unsigned long value = strtoul(text, NULL, 10);

	*number = value;
	return !text[strspn(text, "0123456789")] && value >= least && value <= most;
}

static struct decision read_parameters(const struct request *request, struct decision decision)
{
	struct pprof_limits *limits = &decision.order.limits;
	uint32_t seconds = decision.order.duration / NS_PER_SECOND;

	if (!read_number(request->seconds, 1, MAX_PROFILE_SECONDS, &seconds))
		return refuse(MHD_HTTP_BAD_REQUEST,
			      "seconds must be a whole number from 1 to 3600");
	decision.order.duration = seconds * NS_PER_SECOND;
	if (!limits->samples && (request->max_samples || request->max_bytes))
		return refuse(MHD_HTTP_BAD_REQUEST,
			      "only /debug/pprof/compact takes max_samples and max_bytes");
	if (!read_number(request->max_samples, 1, INT32_MAX, &limits->samples))
		return refuse(MHD_HTTP_BAD_REQUEST,
			      "max_samples must be a whole number from 1 to 2147483647");
	if (!read_number(request->max_bytes, COMPACT_MIN_BYTES, INT32_MAX, &limits->bytes))
		return refuse(MHD_HTTP_BAD_REQUEST,
			      "max_bytes must be a whole number from 8192 to 2147483647");
	return decision;
}

static struct decision check_request(const struct request *request, struct decision decision)
{
	if (strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0)
		return refuse(MHD_HTTP_METHOD_NOT_ALLOWED, "only GET and HEAD are served");
	if (request->has_body)
		return refuse(MHD_HTTP_CONTENT_TOO_LARGE, "a request must have no body");
	return decision.route == ROUTE_JOB ? read_parameters(request, decision) : decision;
}

struct decision route_request(const struct request *request, const struct secrets *secrets,
			      bool checks_host)
{
	/* A web page can reach loopback through a name of its own that it points there. */
	if (checks_host && !(request->host && host_is_loopback(request->host)))
		return refuse(MHD_HTTP_FORBIDDEN,
			      "the Host header must be localhost or a loopback address");
	if (!secrets_admit(secrets, request->authorization))
		return refuse(MHD_HTTP_UNAUTHORIZED, "the bearer token is missing or wrong");
	for (size_t i = 0; i < COUNT_OF(routes); i++)
		if (strcmp(request->path, routes[i].path) == 0)
			return check_request(request, routes[i].decision);
	return refuse(
		MHD_HTTP_NOT_FOUND,
		"the paths are /, /debug/pprof/profile, /debug/pprof/compact, /metrics and /healthz");
}
