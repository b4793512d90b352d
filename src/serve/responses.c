#include "serve/responses.h"

#include <stdio.h>

/* A list of these ends in one with no name. */
struct header {
	const char *name, *value;
};

static bool add_headers(struct MHD_Response *response, const struct header *headers)
{
	for (; headers->name; headers++)
		if (MHD_add_response_header(response, headers->name, headers->value) != MHD_YES)
			return false;
	return true;
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status,
			       struct answer answer, const struct header *headers)
{
	static const struct header usual[] = {
		{ "Connection", "close" },
		{ "Cache-Control", "no-store" },
		{ "X-Content-Type-Options", "nosniff" },
		{ NULL },
	};
	struct MHD_Response *response =
		MHD_create_response_from_buffer(answer.size, answer.body, MHD_RESPMEM_MUST_FREE);

	if (!response) {
		free(answer.body);
		return MHD_NO;
	}

	const enum MHD_Result result =
		add_headers(response, usual) && add_headers(response, headers)
			? MHD_queue_response(connection, status, response)
			: MHD_NO;

	MHD_destroy_response(response);
	return result;
}

static struct header advice_for(unsigned status)
{
	switch (status) {
	case MHD_HTTP_UNAUTHORIZED:
		return (struct header){ "WWW-Authenticate", "Bearer realm=\"lbrstack\"" };
	case MHD_HTTP_METHOD_NOT_ALLOWED:
		return (struct header){ "Allow", "GET, HEAD" };
	case MHD_HTTP_TOO_MANY_REQUESTS:
		return (struct header){ "Retry-After", "5" };
	default:
		return (struct header){ NULL };
	}
}

enum MHD_Result respond_with_line(struct MHD_Connection *connection, unsigned status,
				  const char *line)
{
	const struct header headers[] = {
		{ "Content-Type", "text/plain; charset=utf-8" },
		{ "X-Go-Pprof", "1" }, /* makes `go tool pprof` show the line */
		advice_for(status),
		{ NULL },
	};
	char *body;
	const int size = asprintf(&body, "%s\n", line);

	return size < 0 ? MHD_NO
			: respond(connection, status, (struct answer){ body, size }, headers);
}

enum MHD_Result respond_with_metrics(struct MHD_Connection *connection, struct answer answer)
{
	static const struct header headers[] = {
		{ "Content-Type", "text/plain; version=0.0.4; charset=utf-8" },
		{ NULL },
	};

	return respond(connection, MHD_HTTP_OK, answer, headers);
}

enum MHD_Result respond_with_profile(struct MHD_Connection *connection, enum job_kind kind,
				     struct answer answer)
{
	static const struct header pprof[] = {
		{ "Content-Type", "application/octet-stream" },
		{ "Content-Disposition", "attachment; filename=\"profile\"" },
		{ NULL },
	};
	static const struct header page[] = {
		{ "Content-Type", "text/html; charset=utf-8" },
		{ "Content-Security-Policy",
		  "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
		  "img-src data:; frame-ancestors 'none'" },
		{ NULL },
	};

	return respond(connection, MHD_HTTP_OK, answer, kind == JOB_PPROF ? pprof : page);
}
