#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 3, 0))) static void describe(struct error *err, int code,
							   const char *format, va_list args)
{
	/* Built apart, so that the old message may be one of the arguments. */
	struct error fresh = { .code = code };

	vsnprintf(fresh.message, sizeof(fresh.message), format, args);
	*err = fresh;
}

int error_set(struct error *err, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	describe(err, code, format, args);
	va_end(args);
	return code;
}

int error_system(struct error *err, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	describe(err, code, format, args);
	va_end(args);
	return error_set(err, code, "%s: %s", err->message, strerror(-code));
}

int error_usage(struct error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	describe(err, -EINVAL, format, args);
	va_end(args);
	err->is_usage = true;
	return -EINVAL;
}

int error_no_memory(struct error *err)
{
	return error_set(err, -ENOMEM, "out of memory");
}
