/* The open connections: how long each may take, and which profile it waits for. */
#pragma once

#include <microhttpd.h>
#include <poll.h>

#include "serve/metrics.h"

#define MAX_CLIENTS 256
#define NEVER UINT64_MAX
#define NO_JOB (-1)

/* Nanoseconds. The wait for a profile is in neither. */
struct patience {
	uint64_t for_request, for_taking_answer;
};

struct client {
	struct MHD_Connection *connection; /* NULL in a free place */
	int socket;
	uint64_t deadline;
	int job; /* its place in the exchange */
	enum job_kind kind;
	bool is_waiting, has_left;
	struct answer answer;
};

struct clients {
	struct exchange *exchange;
	struct patience patience;
	struct traffic traffic;
	/* Only in its next run does the library see a resumed connection, or room for a new one. */
	bool needs_run;
	struct client places[MAX_CLIENTS];
};

/* The library's MHD_OPTION_NOTIFY_CONNECTION. The context is a struct clients. */
void clients_note_connection(void *context, struct MHD_Connection *connection,
			     void **socket_context, enum MHD_ConnectionNotificationCode event);

/* The client whose request has come, and who now has time to take the answer. NULL if it left. */
struct client *clients_take_up(const struct clients *clients, struct MHD_Connection *connection);

/* Suspends the connection until the profile is made. False if too many are under way. */
bool clients_order(struct clients *clients, struct client *client, struct order order);

/* Hands out the answers that are ready, and cuts off the slow. Returns the next deadline. */
uint64_t clients_tend(struct clients *clients);

/* Fills one entry for each place, which a poll marks if its client leaves while it waits. */
void clients_watch(const struct clients *clients, struct pollfd watches[MAX_CLIENTS]);
void clients_dismiss_leavers(struct clients *clients, const struct pollfd watches[MAX_CLIENTS]);

/* Cancels every profile that is still awaited. */
void clients_dismiss_waiting(struct clients *clients);
