#include "serve/clients.h"

#include "base/clock.h"
#include "base/scope.h"

#define client_for_each(client, clients)                                                          \
	for (struct client *client = (clients)->places; client < (clients)->places + MAX_CLIENTS; \
	     client++)

static struct client *admit(struct clients *clients, struct MHD_Connection *connection)
{
	const int socket =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	const uint64_t deadline = clock_now() + clients->patience.for_request;

	client_for_each(client, clients) {
		if (!client->connection) {
			*client = (struct client){ connection, socket, deadline, NO_JOB };
			clients->traffic.connections++;
			return client;
		}
	}
	shutdown(socket, SHUT_RDWR);
	return NULL;
}

static void release_job(struct clients *clients, struct client *client)
{
	if (client->job == NO_JOB)
		return;
	exchange_release(clients->exchange, client->job);
	free(take_pointer(client->answer.body));
	client->job = NO_JOB;
	clients->traffic.jobs--;
}

void clients_note_connection(void *context, struct MHD_Connection *connection,
			     void **socket_context, enum MHD_ConnectionNotificationCode event)
{
	struct clients *clients = context;
	struct client *client = *socket_context;

	if (event == MHD_CONNECTION_NOTIFY_STARTED) {
		*socket_context = admit(clients, connection);
	} else if (client) {
		release_job(clients, client);
		*client = (struct client){ 0 };
		clients->needs_run |= clients->traffic.connections == MAX_CLIENTS;
		clients->traffic.connections--;
	}
}

struct client *clients_take_up(const struct clients *clients, struct MHD_Connection *connection)
{
	struct client *client =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
			->socket_context;

	if (!client || client->has_left)
		return NULL;
	client->deadline = clock_now() + clients->patience.for_taking_answer;
	return client;
}

bool clients_order(struct clients *clients, struct client *client, struct order order)
{
	client->job = exchange_order(clients->exchange, order);
	if (client->job == NO_JOB)
		return false;
	clients->traffic.jobs++;
	client->kind = order.kind;
	client->is_waiting = true;
	client->deadline = NEVER;
	MHD_suspend_connection(client->connection);
	return true;
}

static void resume(struct clients *clients, struct client *client)
{
	client->is_waiting = false;
	client->deadline = clock_now() + clients->patience.for_taking_answer;
	clients->needs_run = true;
	MHD_resume_connection(client->connection);
}

static void dismiss(struct clients *clients, struct client *client)
{
	client->has_left = true;
	release_job(clients, client);
	resume(clients, client);
}

uint64_t clients_tend(struct clients *clients)
{
	const uint64_t now = clock_now();
	uint64_t next = NEVER;

	client_for_each(client, clients) {
		if (!client->connection)
			continue;
		if (client->is_waiting &&
		    exchange_collect(clients->exchange, client->job, &client->answer))
			resume(clients, client);
		if (client->deadline <= now) {
			shutdown(client->socket, SHUT_RDWR);
			client->deadline = NEVER;
			clients->traffic.cut_off++;
		}
		next = MIN(next, client->deadline);
	}
	return next;
}

void clients_watch(const struct clients *clients, struct pollfd watches[MAX_CLIENTS])
{
	for (int place = 0; place < MAX_CLIENTS; place++) {
		const struct client *client = &clients->places[place];

		watches[place] =
			(struct pollfd){ client->is_waiting ? client->socket : -1, POLLRDHUP };
	}
}

void clients_dismiss_leavers(struct clients *clients, const struct pollfd watches[MAX_CLIENTS])
{
	for (int place = 0; place < MAX_CLIENTS; place++) {
		if (watches[place].revents) {
			clients->traffic.abandoned++;
			dismiss(clients, &clients->places[place]);
		}
	}
}

void clients_dismiss_waiting(struct clients *clients)
{
	client_for_each(client, clients)
		if (client->is_waiting)
			dismiss(clients, client);
}
