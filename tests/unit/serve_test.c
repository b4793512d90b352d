#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/clock.h"
#include "serve/address.h"
#include "serve/routes.h"

static void addresses_are_numeric_and_have_a_port(void **state)
{
	static const char *const good[][2] = {
		{ "127.0.0.1:80", "127.0.0.1:80" },
		{ "localhost:65535", "127.0.0.1:65535" },
		{ "[::1]:0", "[::1]:0" },
		{ ":7117", "0.0.0.0:7117" },
	};
	static const char *const bad[] = {
		"",	  "7117",     "127.0.0.1",	"127.0.0.1:",
		":65536", ":-1",      ":80x",		"::1:80",
		"[]:80",  "1.2.3:80", "example.org:80", ":18446744073709551696"
	};
	union address address;
	char text[ADDRESS_TEXT_SIZE];

	(void)state;
	for (size_t i = 0; i < COUNT_OF(good); i++) {
		assert_true(address_parse(good[i][0], &address));
		assert_string_equal(address_format(&address, text), good[i][1]);
	}
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_false(address_parse(bad[i], &address));
}

static void only_loopback_hosts_pass(void **state)
{
	static const char *const good[] = { "localhost",      "LOCALHOST:1", "127.0.0.1",
					    "127.9.9.9:7117", "[::1]",	     "[::1]:7117" };
	static const char *const bad[] = { "",
					   ":80",
					   "0.0.0.0",
					   "[::]",
					   "128.0.0.1",
					   "example.org",
					   "localhost.example.org",
					   "127.0.0.1.example.org",
					   "localhost:80@example.org" };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(good); i++)
		assert_true(host_is_loopback(good[i]));
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_false(host_is_loopback(bad[i]));
}

static void only_the_whole_token_passes(void **state)
{
	static const char *const bad[] = { NULL,
					   "",
					   "Bearer ",
					   "Bearer ab",
					   "Bearer abd",
					   "Bearer abca",
					   "Bearer abcabc",
					   "Basic abc",
					   "abc" };
	char token[] = "abc";
	const struct secrets secrets = { token };

	(void)state;
	assert_true(secrets_admit(&secrets, "Bearer abc"));
	assert_true(secrets_admit(&secrets, "bearer  abc"));
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_false(secrets_admit(&secrets, bad[i]));
}

static void another_address_takes_any_host_but_needs_the_token(void **state)
{
	char token[] = "abc";
	const struct secrets secrets = { token };
	struct request request = { "GET", "/debug/pprof/profile", "example.org" };

	(void)state;
	assert_int_equal(route_request(&request, &secrets, false).status, 401);
	request.authorization = "Bearer abc";
	assert_int_equal(route_request(&request, &secrets, false).order.duration,
			 30 * NS_PER_SECOND);
	assert_int_equal(route_request(&request, &secrets, true).status, 403);
}

static void health_tells_idle_from_broken(void **state)
{
	const uint64_t now = 1000 * NS_PER_SECOND, long_ago = now - 60 * NS_PER_SECOND;

	(void)state;
	assert_null(vitals_trouble(&(struct vitals){ .last_read = now }, now));
	assert_null(vitals_trouble(
		&(struct vitals){ .last_read = now, .last_sample = now, .last_loss = now }, now));
	assert_non_null(vitals_trouble(&(struct vitals){ 0 }, now));
	assert_non_null(vitals_trouble(&(struct vitals){ .last_read = long_ago }, now));
	assert_non_null(
		vitals_trouble(&(struct vitals){ .last_read = now, .has_ended = true }, now));
	assert_non_null(vitals_trouble(
		&(struct vitals){ .last_read = now, .last_sample = long_ago, .last_loss = now },
		now));
}

static void a_late_answer_never_reaches_the_next_client(void **state)
{
	struct exchange exchange;
	struct order orders[MAX_JOBS];
	struct answer answer;
	struct error err;

	(void)state;
	assert_int_equal(exchange_init(&exchange, &err), 0);

	const int place = exchange_order(&exchange, (struct order){ 0, JOB_PPROF, 1 });

	exchange_list_orders(&exchange, orders);
	exchange_release(&exchange, place);
	assert_int_equal(exchange_order(&exchange, (struct order){ 0, JOB_FLAME_GRAPH }), place);
	exchange_answer(&exchange, place, orders[place].ticket, (struct answer){ strdup("x"), 1 });
	assert_false(exchange_collect(&exchange, place, &answer));
	exchange_deinit(&exchange);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(addresses_are_numeric_and_have_a_port),
		cmocka_unit_test(only_loopback_hosts_pass),
		cmocka_unit_test(only_the_whole_token_passes),
		cmocka_unit_test(another_address_takes_any_host_but_needs_the_token),
		cmocka_unit_test(health_tells_idle_from_broken),
		cmocka_unit_test(a_late_answer_never_reaches_the_next_client),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
