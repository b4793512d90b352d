#include "serve/handler.h"

#include "base/clock.h"
#include "base/scope.h"
#include "serve/responses.h"
#include "serve/routes.h"

static enum MHD_Result say(struct handler *handler, const struct client *client, unsigned status,
			   const char *line)
{
	handler->clients.traffic.responses[status]++;
	return respond_with_line(client->connection, status, line);
}

static enum MHD_Result send_metrics(struct handler *handler, const struct client *client)
{
	const struct vitals vitals = exchange_vitals(handler->clients.exchange);
	struct answer answer = { 0 };
	FILE *stream = open_memstream(&answer.body, &answer.size);

	if (stream) {
		metrics_write(stream, &vitals, &handler->clients.traffic);
		answer_close(&answer, stream);
	}
	if (!answer.body)
		return say(handler, client, MHD_HTTP_SERVICE_UNAVAILABLE, "out of memory");
	handler->clients.traffic.responses[MHD_HTTP_OK]++;
	return respond_with_metrics(client->connection, answer);
}

static enum MHD_Result send_health(struct handler *handler, const struct client *client)
{
	const struct vitals vitals = exchange_vitals(handler->clients.exchange);
	const char *trouble = vitals_trouble(&vitals, clock_now());

	return trouble ? say(handler, client, MHD_HTTP_SERVICE_UNAVAILABLE, trouble)
		       : say(handler, client, MHD_HTTP_OK, "ok");
}

static enum MHD_Result order_profile(struct handler *handler, struct client *client,
				     const struct decision *decision)
{
	if (handler->is_stopping)
		return say(handler, client, MHD_HTTP_SERVICE_UNAVAILABLE, "sampling has ended");
	if (!clients_order(&handler->clients, client, decision->order))
		return say(handler, client, MHD_HTTP_TOO_MANY_REQUESTS,
			   "too many profiles are under way; try again soon");
	return MHD_YES;
}

static enum MHD_Result send_profile(struct handler *handler, struct client *client)
{
	if (!client->answer.body)
		return say(handler, client, MHD_HTTP_SERVICE_UNAVAILABLE,
			   "the profile could not be made; the server's log says why");
	handler->clients.traffic.responses[MHD_HTTP_OK]++;

	const struct answer answer = client->answer;

	client->answer.body = NULL;
	return respond_with_profile(client->connection, client->kind, answer);
}

/* A parameter with no value, or with a NUL inside, is as bad as an empty one. */
static const char *read_parameter(struct MHD_Connection *connection, const char *name)
{
	const char *value = NULL;
	size_t size = 0;

	if (MHD_lookup_connection_value_n(connection, MHD_GET_ARGUMENT_KIND, name, strlen(name),
					  &value, &size) != MHD_YES)
		return NULL;
	return value && strlen(value) == size ? value : "";
}

static struct request read_request(struct MHD_Connection *connection, const char *method,
				   const char *path)
{
	const char *length =
		MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Content-Length");

	return (struct request){
		.method = method,
		.path = path,
		.host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host"),
		.authorization =
			MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Authorization"),
		.seconds = read_parameter(connection, "seconds"),
		.max_samples = read_parameter(connection, "max_samples"),
		.max_bytes = read_parameter(connection, "max_bytes"),
		.has_body = (length && strcmp(length, "0") != 0) ||
			    MHD_lookup_connection_value(connection, MHD_HEADER_KIND,
							"Transfer-Encoding"),
	};
}

enum MHD_Result handler_take_request(void *context, struct MHD_Connection *connection,
				     const char *path, const char *method, const char *version,
				     /* NOLINTNEXTLINE(readability-non-const-parameter) */
				     const char *upload, size_t *upload_size,
				     void **request_context)
{
	struct handler *handler = context;
	struct client *client = clients_take_up(&handler->clients, connection);

	(void)version, (void)upload, (void)upload_size, (void)request_context;
	if (!client)
		return MHD_NO;
	if (client->job != NO_JOB)
		return send_profile(handler, client);

	const struct request request = read_request(connection, method, path);
	const struct decision decision =
		route_request(&request, handler->secrets, handler->checks_host);

	switch (decision.route) {
	case ROUTE_METRICS:
		return send_metrics(handler, client);
	case ROUTE_HEALTH:
		return send_health(handler, client);
	case ROUTE_JOB:
		return order_profile(handler, client, &decision);
	default:
		return say(handler, client, decision.status, decision.reason);
	}
}
