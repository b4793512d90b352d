/* Functions that can fail return a negative errno, and describe the failure in a struct error. */
#pragma once

#include <errno.h>
#include <stdbool.h>

/* The message is one line: what failed, and what to try. */
struct error {
	int code;
	bool is_usage; /* the request was wrong, rather than the world */
	char message[640];
};

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Each of these returns the negative errno that it stored. */
int error_set(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3);
/* Appends the system's text for the code. */
int error_system(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3);
int error_usage(struct error *err, const char *format, ...) PRINTF_LIKE(2);
int error_no_memory(struct error *err);
