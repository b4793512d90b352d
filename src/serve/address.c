#include "serve/address.h"

#include <arpa/inet.h>
#include <stdint.h>
#include <string.h>

#include "base/scope.h"

static bool parse_host(const char *text, size_t length, union address *address)
{
	const bool is_v6 = length >= 2 && text[0] == '[' && text[length - 1] == ']';
	char host[INET6_ADDRSTRLEN];

	if (is_v6) {
		text++;
		length -= 2;
	}
	if (length >= sizeof(host))
		return false;
	snprintf(host, sizeof(host), "%.*s", (int)length, text);
	memset(address, 0, sizeof(*address));
	address->any.sa_family = is_v6 ? AF_INET6 : AF_INET;
	if (is_v6)
		return inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1;
	return !length || inet_pton(AF_INET, strcasecmp(host, "localhost") ? host : "127.0.0.1",
				    &address->v4.sin_addr) == 1;
}

bool address_parse(const char *text, union address *address)
{
	const char *colon = strrchr(text, ':');

	if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")] ||
	    !parse_host(text, colon - text, address))
		return false;

	const unsigned long port = strtoul(colon + 1, NULL, 10);

	address->v4.sin_port = htons(port); /* both families have it in the same place */
	return port <= UINT16_MAX;
}

const char *address_format(const union address *address, char text[ADDRESS_TEXT_SIZE])
{
	const unsigned port = ntohs(address->v4.sin_port);
	char host[INET6_ADDRSTRLEN];

	if (address->any.sa_family == AF_INET6)
		snprintf(text, ADDRESS_TEXT_SIZE, "[%s]:%u",
			 inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host)), port);
	else
		snprintf(text, ADDRESS_TEXT_SIZE, "%s:%u",
			 inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host)), port);
	return text;
}

bool address_is_loopback(const union address *address)
{
	if (address->any.sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
	return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool host_is_loopback(const char *host)
{
	union address address;

	return (address_parse(host, &address) || parse_host(host, strlen(host), &address)) &&
	       address_is_loopback(&address);
}

static int explain_failure(const union address *address, int code, struct error *err)
{
	const char *remedy = "choose another with --listen";
	char text[ADDRESS_TEXT_SIZE];

	if (code == EADDRINUSE)
		remedy = "stop what uses that port, or choose another with --listen";
	else if (code == EACCES)
		remedy = "choose a port above 1023 with --listen";
	return error_set(err, -code, "cannot listen on %s: %s; %s", address_format(address, text),
			 strerror(code), remedy);
}

int address_listen(union address *address, struct error *err)
{
	const int family = address->any.sa_family, yes = 1;
	socklen_t size = family == AF_INET6 ? sizeof(address->v6) : sizeof(address->v4);
	AUTO_CLOSE int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) < 0 ||
	    bind(fd, &address->any, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, &address->any, &size) < 0)
		return explain_failure(address, errno, err);
	return take_fd(&fd);
}
