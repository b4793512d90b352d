#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

static log_handler *current_handler;
static void *current_context;

void log_notice(const char *format, ...)
{
	char raw[1024], line[4 * sizeof(raw)];
	va_list args;

	va_start(args, format);
	vsnprintf(raw, sizeof(raw), format, args);
	va_end(args);
	text_escape(line, sizeof(line), raw, "");
	if (current_handler)
		current_handler(current_context, line);
	else
		fprintf(stderr, "lbrstack: %s\n", line);
}

void log_redirect(log_handler *handler, void *context)
{
	current_handler = handler;
	current_context = context;
}
