/*
 * Creates the file that a command writes. What was at the path stays untouched until the commit, so
 * a failed set-up or a failed report destroys nothing. Another user's symlink is never followed,
 * and under sudo the invoking user owns the result. "-" is standard output, and devices and pipes
 * are written in place. A path that another run is writing is refused, with -EBUSY.
 */
#pragma once

#include <signal.h>
#include <stdint.h>

#include "base/error.h"
#include "base/scope.h"

struct output_file;

enum output_kind {
	OUTPUT_TEXT,
	OUTPUT_BINARY, /* refused on a terminal */
	/*
	 * Also private to its owner, and what it replaces is kept as PATH.old. A closed pipe is an
	 * error rather than a signal. With "-", whatever else this process or its later children
	 * print goes to standard error.
	 */
	OUTPUT_RECORDING,
};

int output_file_open(const char *path, enum output_kind kind, struct output_file **file,
		     struct error *err);

/* Removes the new file unless it was committed. It reports nothing: see output_file_finish. */
void output_file_free(struct output_file *file);
DEFINE_RELEASE(output_file)

/* Buffered, and owned by the file. A failed write is reported by output_file_finish. */
FILE *output_file_stream(const struct output_file *file);

/* Unbuffered. After one failure every write fails. */
int output_file_write(struct output_file *file, const void *bytes, size_t size, struct error *err);

/* Once the flag is set, a pipe that takes nothing for some seconds is an error. */
void output_file_hurry_when(struct output_file *file, const volatile sig_atomic_t *flag);

/* Puts the file at its path now, for one that should be found there while it still grows. */
int output_file_commit(struct output_file *file, struct error *err);

/* Flushes, closes and commits it, and reports any write that failed. It must still be freed. */
int output_file_finish(struct output_file *file, struct error *err);

/* The path, or "standard output". */
const char *output_file_name(const struct output_file *file);

/* The bytes written so far, without what the stream still holds. */
uint64_t output_file_size(const struct output_file *file);

bool output_file_is_terminal(const struct output_file *file);
