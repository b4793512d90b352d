/* Prometheus's text format, version 0.0.4. */
#pragma once

#include <stdio.h>

#include "serve/exchange.h"

#define HTTP_STATUS_LIMIT 600

struct traffic {
	uint64_t responses[HTTP_STATUS_LIMIT]; /* by status */
	uint64_t cut_off, abandoned;
	uint32_t connections, jobs; /* now */
	uint64_t start_epoch_time;
};

void metrics_write(FILE *stream, const struct vitals *vitals, const struct traffic *traffic);
