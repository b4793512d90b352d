/* Status for the user: fallbacks, warnings and summaries, one line each. */
#pragma once

#include "base/error.h"

typedef void log_handler(void *context, const char *line);

/* The line is made safe for a terminal, so it may hold any name. */
void log_notice(const char *format, ...) PRINTF_LIKE(1);

/* Sends lines to the handler instead of stderr. NULL restores stderr. */
void log_redirect(log_handler *handler, void *context);
