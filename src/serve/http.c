/*
 * libmicrohttpd runs in this file's own loop, because its timeout only covers silence: it would not
 * notice a client that sends a byte a second, or one that leaves while it waits for a profile.
 */
#include "serve/http.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "serve/metrics.h"
#include "serve/responses.h"
#include "serve/routes.h"

#define MAX_CLIENTS 256
#define MAX_REQUEST_SIZE (16 << 10)
#define TIME_TO_ASK (5 * NS_PER_SECOND)
#define TIME_TO_RECEIVE (30 * NS_PER_SECOND)
#define TIME_TO_FINISH (2 * NS_PER_SECOND)
#define NEVER UINT64_MAX
#define NO_JOB (-1)

struct client {
	struct MHD_Connection *connection; /* NULL in a free place */
	int socket;
	uint64_t deadline;
	int job; /* its place in the exchange */
	enum job_kind kind;
	bool is_waiting, has_left;
	struct answer answer;
};

struct http {
	struct MHD_Daemon *daemon;
	struct exchange *exchange;
	const struct secrets *secrets;
	bool checks_host, has_thread, has_resumed;
	pthread_t thread;
	atomic_bool is_stopping;
	struct client clients[MAX_CLIENTS];
	struct traffic traffic;
};

#define client_for_each(client, http)                                                         \
	for (struct client *client = (http)->clients; client < (http)->clients + MAX_CLIENTS; \
	     client++)

static struct client *admit_client(struct http *http, struct MHD_Connection *connection)
{
	const int socket =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;

	client_for_each(client, http) {
		if (!client->connection) {
			*client = (struct client){ connection, socket, clock_now() + TIME_TO_ASK,
						   NO_JOB };
			http->traffic.connections++;
			return client;
		}
	}
	shutdown(socket, SHUT_RDWR);
	return NULL;
}

static void release_job(struct http *http, struct client *client)
{
	if (client->job == NO_JOB)
		return;
	exchange_release(http->exchange, client->job);
	free(take_pointer(client->answer.body));
	client->job = NO_JOB;
	http->traffic.jobs--;
}

static void note_connection(void *context, struct MHD_Connection *connection, void **socket_context,
			    enum MHD_ConnectionNotificationCode event)
{
	struct http *http = context;
	struct client *client = *socket_context;

	if (event == MHD_CONNECTION_NOTIFY_STARTED) {
		*socket_context = admit_client(http, connection);
	} else if (client) {
		release_job(http, client);
		client->connection = NULL;
		http->traffic.connections--;
	}
}

static enum MHD_Result say(struct http *http, const struct client *client, unsigned status,
			   const char *line)
{
	http->traffic.responses[status]++;
	return respond_with_line(client->connection, status, line);
}

static enum MHD_Result send_metrics(struct http *http, const struct client *client)
{
	const struct vitals vitals = exchange_vitals(http->exchange);
	struct answer answer = { 0 };
	FILE *stream = open_memstream(&answer.body, &answer.size);

	if (stream) {
		metrics_write(stream, &vitals, &http->traffic);
		answer_close(&answer, stream);
	}
	if (!answer.body)
		return say(http, client, MHD_HTTP_SERVICE_UNAVAILABLE, "out of memory");
	http->traffic.responses[MHD_HTTP_OK]++;
	return respond_with_metrics(client->connection, answer);
}

static enum MHD_Result send_health(struct http *http, const struct client *client)
{
	const struct vitals vitals = exchange_vitals(http->exchange);
	const char *trouble = vitals_trouble(&vitals, clock_now());

	return trouble ? say(http, client, MHD_HTTP_SERVICE_UNAVAILABLE, trouble)
		       : say(http, client, MHD_HTTP_OK, "ok");
}

static enum MHD_Result order_profile(struct http *http, struct client *client,
				     const struct verdict *verdict)
{
	if (http->is_stopping)
		return say(http, client, MHD_HTTP_SERVICE_UNAVAILABLE, "sampling has ended");
	client->job = exchange_order(http->exchange, verdict->job, verdict->duration);
	if (client->job == NO_JOB)
		return say(http, client, MHD_HTTP_TOO_MANY_REQUESTS,
			   "too many profiles are under way; try again soon");
	http->traffic.jobs++;
	client->kind = verdict->job;
	client->is_waiting = true;
	client->deadline = NEVER;
	MHD_suspend_connection(client->connection);
	return MHD_YES;
}

static enum MHD_Result send_profile(struct http *http, struct client *client)
{
	if (!client->answer.body)
		return say(http, client, MHD_HTTP_SERVICE_UNAVAILABLE,
			   "the profile could not be made; the server's log says why");
	http->traffic.responses[MHD_HTTP_OK]++;

	const struct answer answer = client->answer;

	client->answer.body = NULL;
	return respond_with_profile(client->connection, client->kind, answer);
}

static struct request read_request(struct MHD_Connection *connection, const char *method,
				   const char *path)
{
	const char *length =
		MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Content-Length");
	struct request request = {
		.method = method,
		.path = path,
		.host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host"),
		.authorization =
			MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Authorization"),
		.has_body = (length && strcmp(length, "0") != 0) ||
			    MHD_lookup_connection_value(connection, MHD_HEADER_KIND,
							"Transfer-Encoding"),
	};
	size_t size = 0;

	/* A parameter with no value, or with a NUL inside, is as bad as an empty one. */
	if (MHD_lookup_connection_value_n(connection, MHD_GET_ARGUMENT_KIND, "seconds",
					  strlen("seconds"), &request.seconds, &size) == MHD_YES &&
	    (!request.seconds || strlen(request.seconds) != size))
		request.seconds = "";
	return request;
}

/* It is called again for a connection that has been resumed. */
static enum MHD_Result take_request(void *context, struct MHD_Connection *connection,
				    const char *path, const char *method, const char *version,
				    /* NOLINTNEXTLINE(readability-non-const-parameter) */
				    const char *upload, size_t *upload_size, void **request_context)
{
	struct http *http = context;
	struct client *client =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
			->socket_context;

	(void)version, (void)upload, (void)upload_size, (void)request_context;
	if (!client || client->has_left)
		return MHD_NO;
	client->deadline = clock_now() + TIME_TO_RECEIVE;
	if (client->job != NO_JOB)
		return send_profile(http, client);

	const struct request request = read_request(connection, method, path);
	const struct verdict verdict = route_request(&request, http->secrets, http->checks_host);

	switch (verdict.route) {
	case ROUTE_METRICS:
		return send_metrics(http, client);
	case ROUTE_HEALTH:
		return send_health(http, client);
	case ROUTE_JOB:
		return order_profile(http, client, &verdict);
	default:
		return say(http, client, verdict.status, verdict.reason);
	}
}

static void resume(struct http *http, struct client *client)
{
	client->is_waiting = false;
	client->deadline = clock_now() + TIME_TO_RECEIVE;
	http->has_resumed = true;
	MHD_resume_connection(client->connection);
}

static void dismiss(struct http *http, struct client *client)
{
	client->has_left = true;
	release_job(http, client);
	resume(http, client);
}

/* Hands out the answers that are ready, and cuts off the slow. Returns the next deadline. */
static uint64_t tend_clients(struct http *http)
{
	const uint64_t now = clock_now();
	uint64_t next = NEVER;

	client_for_each(client, http) {
		if (!client->connection)
			continue;
		if (client->is_waiting &&
		    exchange_collect(http->exchange, client->job, &client->answer))
			resume(http, client);
		if (client->deadline <= now) {
			shutdown(client->socket, SHUT_RDWR);
			client->deadline = NEVER;
			http->traffic.cut_off++;
		}
		next = MIN(next, client->deadline);
	}
	return next;
}

static int timeout_ms(struct http *http, uint64_t deadline)
{
	const uint64_t now = clock_now();
	MHD_UNSIGNED_LONG_LONG own_ms;
	uint64_t wait = deadline > now ? deadline - now : 0;

	if (http->has_resumed)
		return 0;
	if (MHD_get_timeout(http->daemon, &own_ms) == MHD_YES && own_ms < wait / NS_PER_MS)
		return own_ms;
	return deadline == NEVER ? -1 : (int)(wait / NS_PER_MS) + 1;
}

static void wait_for_work(struct http *http, uint64_t deadline)
{
	struct pollfd inputs[MAX_CLIENTS + 2] = {
		{ http->exchange->doorbell, POLLIN },
		{ MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN },
	};
	struct client *waiting[COUNT_OF(inputs)];
	nfds_t count = 2;
	eventfd_t rings;

	client_for_each(client, http) {
		if (client->connection && client->is_waiting) {
			waiting[count] = client;
			inputs[count++] = (struct pollfd){ client->socket, POLLRDHUP };
		}
	}
	if (poll(inputs, count, timeout_ms(http, deadline)) <= 0)
		return;
	if (inputs[0].revents)
		eventfd_read(http->exchange->doorbell, &rings);
	for (nfds_t i = 2; i < count; i++) {
		if (inputs[i].revents) {
			http->traffic.abandoned++;
			dismiss(http, waiting[i]);
		}
	}
}

static void *serve_clients(void *context)
{
	struct http *http = context;
	uint64_t last_moment = NEVER;

	for (;;) {
		http->has_resumed = false;
		MHD_run(http->daemon);

		const uint64_t deadline = tend_clients(http);

		if (http->is_stopping) {
			last_moment = MIN(last_moment, clock_now() + TIME_TO_FINISH);
			if (!http->traffic.jobs || clock_now() >= last_moment)
				break;
		}
		wait_for_work(http, MIN(deadline, last_moment));
	}
	/* The library refuses to stop while a connection is suspended. */
	client_for_each(client, http)
		if (client->connection && client->is_waiting)
			dismiss(http, client);
	MHD_run(http->daemon);
	return NULL;
}

static struct MHD_Daemon *start_daemon(struct http *http, int listener)
{
	const struct secrets *secrets = http->secrets;
	struct MHD_OptionItem options[] = {
		{ MHD_OPTION_LISTEN_SOCKET, listener },
		{ MHD_OPTION_CONNECTION_LIMIT, MAX_CLIENTS },
		{ MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_REQUEST_SIZE },
		{ secrets->key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, secrets->key },
		{ MHD_OPTION_HTTPS_MEM_CERT, 0, secrets->certificate },
		{ MHD_OPTION_HTTPS_PRIORITIES, 0, (char *)"NORMAL:-VERS-TLS1.0:-VERS-TLS1.1" },
		{ MHD_OPTION_END },
	};

	return MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME |
					(secrets->key ? MHD_USE_TLS : 0),
				0, NULL, NULL, take_request, http, MHD_OPTION_NOTIFY_CONNECTION,
				note_connection, http, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
}

int http_new(union address *address, const struct secrets *secrets, struct exchange *exchange,
	     struct http **http, struct error *err)
{
	AUTO(http_release) struct http *server = calloc(1, sizeof(*server));

	if (!server)
		return error_no_memory(err);
	server->exchange = exchange;
	server->secrets = secrets;
	server->checks_host = address_is_loopback(address);
	server->traffic.start_epoch_time = clock_read(CLOCK_REALTIME);

	const int listener = address_listen(address, err);

	if (listener < 0)
		return listener;
	/* The library takes over the socket. */
	server->daemon = start_daemon(server, listener);
	if (!server->daemon && secrets->key)
		return error_set(
			err, -EINVAL,
			"cannot start TLS; --tls-cert and --tls-key must be a matching pair in PEM, with no passphrase");
	if (!server->daemon)
		return error_system(err, -errno, "cannot start the HTTP server");
	*http = take_pointer(server);
	return 0;
}

int http_start(struct http *http, struct error *err)
{
	sigset_t all, before;

	/* Signals must reach the sampling thread, whose wait they end. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	const int code = pthread_create(&http->thread, NULL, serve_clients, http);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	http->has_thread = !code;
	return code ? error_system(err, -code, "cannot start the HTTP thread") : 0;
}

void http_free(struct http *http)
{
	if (!http)
		return;
	if (http->has_thread) {
		http->is_stopping = true;
		exchange_ring(http->exchange);
		pthread_join(http->thread, NULL);
	}
	if (http->daemon)
		MHD_stop_daemon(http->daemon);
	free(http);
}
