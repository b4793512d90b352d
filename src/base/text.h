/* Names come from other people's files and processes, and may hold any bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "base/error.h"

/*
 * Copies text as printable UTF-8. Control characters, direction overrides, invalid bytes and the
 * ASCII characters in `reserved` become \xNN. A result too long for `out` is cut between
 * characters.
 */
void text_escape(char *out, size_t size, const char *text, const char *reserved);

/* Room enough for any text of this length. */
#define TEXT_ESCAPED_SIZE(length) (4 * (size_t)(length) + 1)

/* The same as a new string, which is never cut. NULL means no memory. */
char *text_escaped(const char *text, const char *reserved);

/* The same, written to a stream and never cut. */
void text_write(FILE *stream, const char *text, const char *reserved);

/* Adds to the string in a buffer of `size` bytes, as much as fits. It allocates nothing. */
void text_append(char *text, size_t size, const char *format, ...) PRINTF_LIKE(3);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* The part of a path after its last slash. */
const char *text_file_name(const char *path);
