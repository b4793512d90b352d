/* The HTTP server's limits, on loopback. Each test stands in for the sampling thread. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "serve/http.h"

#define FOREVER (3600 * NS_PER_SECOND)
#define LARGER_THAN_SOCKETS_HOLD ((size_t)64 << 20)
#define TRIES 6000 /* of 10 ms */

static const struct secrets no_secrets;
static union address address;
static struct exchange exchange;
static struct http *http;

static void start_server(struct patience patience)
{
	struct error err;

	assert_true(address_parse("127.0.0.1:0", &address));
	assert_int_equal(exchange_init(&exchange, &err), 0);
	assert_int_equal(http_new(&address, &no_secrets, patience, &exchange, &http, &err), 0);
	assert_int_equal(http_start(http, &err), 0);
}

static int stop_server(void **state)
{
	(void)state;
	http_free(take_pointer(http));
	exchange_deinit(&exchange);
	return 0;
}

static int open_connection(void)
{
	const struct timeval limit = { .tv_sec = 60 };
	const int connection = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	assert_int_equal(setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)), 0);
	assert_int_equal(connect(connection, &address.any, sizeof(address.v4)), 0);
	return connection;
}

static int ask(int connection, const char *path)
{
	assert_true(dprintf(connection, "GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n", path) > 0);
	return connection;
}

/* Reads to the end, closes the connection, and returns the size. `start` gets the first bytes. */
static size_t receive(int connection, char start[BUFSIZ])
{
	static char rest[1 << 16];
	size_t total = 0;
	ssize_t size;

	memset(start, 0, BUFSIZ);
	do {
		size = total < BUFSIZ - 1 ? recv(connection, start + total, BUFSIZ - 1 - total, 0)
					  : recv(connection, rest, sizeof(rest), 0);
		total += MAX(size, 0);
	} while (size > 0 || (size < 0 && errno == EINTR));
	assert_true(size == 0 || errno == ECONNRESET);
	close(connection);
	return total;
}

static void wait_for_metric(const char *line)
{
	char reply[BUFSIZ];

	for (int i = 0; i < TRIES; i++, usleep(10000)) {
		receive(ask(open_connection(), "/metrics"), reply);
		if (strstr(reply, line))
			return;
	}
	fail_msg("%s never came:\n%s", line, reply);
}

static void answer_first_order(size_t size)
{
	struct order orders[MAX_JOBS];

	wait_for_metric("\nlbrstack_pending_profiles 1\n");
	exchange_list_orders(&exchange, orders);
	exchange_answer(&exchange, 0, orders[0].ticket, (struct answer){ calloc(1, size), size });
}

static void a_client_that_does_not_read_is_cut_off(void **state)
{
	char reply[BUFSIZ];

	(void)state;
	start_server((struct patience){ FOREVER, .for_taking_answer = NS_PER_SECOND });

	const int deaf = ask(open_connection(), "/");

	answer_first_order(LARGER_THAN_SOCKETS_HOLD);
	wait_for_metric("\nlbrstack_pending_profiles 0\n");
	wait_for_metric("{reason=\"abandoned\"} 0\n");
	assert_true(receive(deaf, reply) < LARGER_THAN_SOCKETS_HOLD);
}

static void the_wait_for_a_profile_does_not_count_as_slowness(void **state)
{
	char reply[BUFSIZ];

	(void)state;
	start_server((struct patience){ NS_PER_SECOND, NS_PER_SECOND });

	const int patient = ask(open_connection(), "/debug/pprof/profile");

	/* This one came later, so both of the first one's times have passed when it is cut off. */
	wait_for_metric("\nlbrstack_pending_profiles 1\n");
	assert_int_equal(receive(open_connection(), reply), 0);
	answer_first_order(10);
	receive(patient, reply);
	assert_memory_equal(reply, "HTTP/1.1 200", strlen("HTTP/1.1 200"));
}

static void connections_past_the_limit_wait_their_turn(void **state)
{
	int connections[MAX_CLIENTS + 20];
	char reply[BUFSIZ];

	(void)state;
	start_server((struct patience){ FOREVER, FOREVER });
	for (size_t i = 0; i < COUNT_OF(connections); i++)
		connections[i] = open_connection();
	/* Each that leaves lets exactly one more in. */
	for (size_t i = MAX_CLIENTS - 1; i < COUNT_OF(connections); i++) {
		receive(ask(connections[i], "/metrics"), reply);
		assert_non_null(strstr(reply, "\nlbrstack_http_connections 256\n"));
	}
	for (size_t i = 0; i < MAX_CLIENTS - 1; i++)
		close(connections[i]);
	wait_for_metric("\nlbrstack_http_connections 1\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(a_client_that_does_not_read_is_cut_off, stop_server),
		cmocka_unit_test_teardown(the_wait_for_a_profile_does_not_count_as_slowness,
					  stop_server),
		cmocka_unit_test_teardown(connections_past_the_limit_wait_their_turn, stop_server),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
