/* Queues responses with their headers. Every response closes its connection. */
#pragma once

#include <microhttpd.h>

#include "serve/exchange.h"

/* One line of plain text. */
enum MHD_Result respond_with_line(struct MHD_Connection *connection, unsigned status,
				  const char *line);

/* These take over the body, and send it with the status 200. */
enum MHD_Result respond_with_metrics(struct MHD_Connection *connection, struct answer answer);
enum MHD_Result respond_with_profile(struct MHD_Connection *connection, enum job_kind kind,
				     struct answer answer);
