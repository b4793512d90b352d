/* Gives each request what its route calls for. It runs on the HTTP thread. */
#pragma once

#include <stdatomic.h>

#include "serve/clients.h"
#include "serve/secrets.h"

struct handler {
	struct clients clients;
	const struct secrets *secrets;
	bool checks_host;
	atomic_bool is_stopping; /* any thread may set it */
};

/*
 * The library's access handler, whose context is a struct handler. It is called again when a
 * connection that has waited for a profile is resumed.
 */
enum MHD_Result handler_take_request(void *context, struct MHD_Connection *connection,
				     const char *path, const char *method, const char *version,
				     const char *upload, size_t *upload_size,
				     void **request_context);
