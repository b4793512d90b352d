#include "serve/routes.h"

#include <microhttpd.h>

#include "base/clock.h"
#include "serve/address.h"

#define DEFAULT_PROFILE_SECONDS 30 /* as in Go */

static const struct {
	const char *path;
	struct decision decision;
} routes[] = {
	{ "/", { ROUTE_JOB, .job = JOB_FLAME_GRAPH } },
	{ "/debug/pprof/profile",
	  { ROUTE_JOB, .job = JOB_PPROF, .duration = DEFAULT_PROFILE_SECONDS * NS_PER_SECOND } },
	{ "/metrics", { ROUTE_METRICS } },
	{ "/healthz", { ROUTE_HEALTH } },
};

static struct decision refuse(unsigned status, const char *reason)
{
	return (struct decision){ ROUTE_REFUSED, status, reason };
}

static struct decision check_request(const struct request *request, struct decision decision)
{
	if (strcmp(request->method, "GET") != 0 && strcmp(request->method, "HEAD") != 0)
		return refuse(MHD_HTTP_METHOD_NOT_ALLOWED, "only GET and HEAD are served");
	if (request->has_body)
		return refuse(MHD_HTTP_CONTENT_TOO_LARGE, "a request must have no body");
	if (decision.route != ROUTE_JOB || !request->seconds)
		return decision;

	const unsigned long seconds = strtoul(request->seconds, NULL, 10);

	if (request->seconds[strspn(request->seconds, "0123456789")] || !seconds ||
	    seconds > MAX_PROFILE_SECONDS)
		return refuse(MHD_HTTP_BAD_REQUEST,
			      "seconds must be a whole number from 1 to 3600");
	decision.duration = seconds * NS_PER_SECOND;
	return decision;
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
	return refuse(MHD_HTTP_NOT_FOUND,
		      "the paths are /, /debug/pprof/profile, /metrics and /healthz");
}
