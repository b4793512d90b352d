/* Where the server listens. No name is ever looked up. */
#pragma once

#include <netinet/in.h>

#include "base/error.h"

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

#define ADDRESS_TEXT_SIZE (INET6_ADDRSTRLEN + sizeof("[]:65535"))

/* Parses "127.0.0.1:80", "[::1]:80", "localhost:80", or ":80" for every IPv4 address. */
bool address_parse(const char *text, union address *address);

/* Returns `text`. */
const char *address_format(const union address *address, char text[ADDRESS_TEXT_SIZE]);

bool address_is_loopback(const union address *address);

/* Whether a Host header, with any port or none, names loopback. */
bool host_is_loopback(const char *host);

/* Returns a listening socket. A port of 0 is replaced by the one that the kernel chose. */
int address_listen(union address *address, struct error *err);
