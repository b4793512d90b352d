/* Fetches debug files from the debuginfod servers in DEBUGINFOD_URLS. */
#pragma once

#include "debuginfo/debug_file.h"

struct debug_server;

/* NULL if no server is set, or libdebuginfod is not installed. */
struct debug_server *debug_server_new(void);
void debug_server_free(struct debug_server *server);

/*
 * `name` is for the lines that tell of progress. Once the servers have failed or the time for all
 * downloads has run out, only files that were fetched before are found.
 */
struct debug_file debug_server_fetch(struct debug_server *server, const struct build_id *id,
				     const char *name);
