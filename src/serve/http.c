/*
 * libmicrohttpd runs in this file's own loop, because its timeout only covers silence: it would not
 * notice a client that sends a byte a second, or one that leaves while it waits for a profile.
 */
#include "serve/http.h"

#include <signal.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "serve/handler.h"

#define MAX_REQUEST_SIZE (16 << 10)
#define TIME_TO_FINISH (2 * NS_PER_SECOND)

struct http {
	struct MHD_Daemon *daemon;
	struct handler handler;
	bool has_thread;
	pthread_t thread;
};

static int timeout_ms(struct http *http, uint64_t deadline)
{
	const uint64_t now = clock_now();
	MHD_UNSIGNED_LONG_LONG own_ms;
	uint64_t wait = deadline > now ? deadline - now : 0;

	if (http->handler.clients.needs_run)
		return 0;
	if (MHD_get_timeout(http->daemon, &own_ms) == MHD_YES && own_ms < wait / NS_PER_MS)
		return own_ms;
	return deadline == NEVER ? -1 : (int)(wait / NS_PER_MS) + 1;
}

static void wait_for_work(struct http *http, uint64_t deadline)
{
	enum {
		DOORBELL,
		LIBRARY,
		FIRST_CLIENT
	};
	struct clients *clients = &http->handler.clients;
	struct pollfd inputs[FIRST_CLIENT + MAX_CLIENTS] = {
		[DOORBELL] = { clients->exchange->doorbell, POLLIN },
		[LIBRARY] = { MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
			      POLLIN },
	};
	eventfd_t rings;

	clients_watch(clients, inputs + FIRST_CLIENT);
	if (poll(inputs, COUNT_OF(inputs), timeout_ms(http, deadline)) <= 0)
		return;
	if (inputs[DOORBELL].revents)
		eventfd_read(inputs[DOORBELL].fd, &rings);
	clients_dismiss_leavers(clients, inputs + FIRST_CLIENT);
}

static void *serve_clients(void *context)
{
	struct http *http = context;
	struct clients *clients = &http->handler.clients;
	uint64_t last_moment = NEVER;

	for (;;) {
		clients->needs_run = false;
		MHD_run(http->daemon);

		const uint64_t deadline = clients_tend(clients);

		if (http->handler.is_stopping) {
			last_moment = MIN(last_moment, clock_now() + TIME_TO_FINISH);
			if (!clients->traffic.jobs || clock_now() >= last_moment)
				break;
		}
		wait_for_work(http, MIN(deadline, last_moment));
	}
	/* The library refuses to stop while a connection is suspended. */
	clients_dismiss_waiting(clients);
	MHD_run(http->daemon);
	return NULL;
}

static struct MHD_Daemon *start_daemon(struct http *http, int listener)
{
	const struct secrets *secrets = http->handler.secrets;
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
				0, NULL, NULL, handler_take_request, &http->handler,
				MHD_OPTION_NOTIFY_CONNECTION, clients_note_connection,
				&http->handler.clients, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
}

int http_new(union address *address, const struct secrets *secrets, struct patience patience,
	     struct exchange *exchange, struct http **http, struct error *err)
{
	AUTO(http_release) struct http *server = calloc(1, sizeof(*server));

	if (!server)
		return error_no_memory(err);
	if (secrets->key && MHD_is_feature_supported(MHD_FEATURE_TLS) != MHD_YES)
		return error_set(
			err, -EOPNOTSUPP,
			"this build has no TLS; serve on loopback, behind a proxy that has");
	server->handler.secrets = secrets;
	server->handler.checks_host = address_is_loopback(address);
	server->handler.clients.exchange = exchange;
	server->handler.clients.patience = patience;
	server->handler.clients.traffic.start_epoch_time = clock_read(CLOCK_REALTIME);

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
		http->handler.is_stopping = true;
		exchange_ring(http->handler.clients.exchange);
		pthread_join(http->thread, NULL);
	}
	if (http->daemon)
		MHD_stop_daemon(http->daemon);
	free(http);
}
