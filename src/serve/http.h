/* The HTTP server, on a thread of its own. */
#pragma once

#include "base/scope.h"
#include "serve/address.h"
#include "serve/clients.h"
#include "serve/secrets.h"

struct http;

/*
 * Listens, but answers nobody yet. A port of 0 is replaced by the real one. The secrets and the
 * exchange must outlive the server.
 */
int http_new(union address *address, const struct secrets *secrets, struct patience patience,
	     struct exchange *exchange, struct http **http, struct error *err);

int http_start(struct http *http, struct error *err);

/* Gives the answers that are ready a moment to go out, and closes every connection. */
void http_free(struct http *http);
DEFINE_RELEASE(http)
