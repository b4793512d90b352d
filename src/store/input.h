/*
 * A file or a pipe, read once from its start through a buffer. A read that fails looks like the end
 * of the input until input_check is asked.
 */
#pragma once

#include "base/array.h"
#include "base/cursor.h"
#include "base/error.h"

struct input {
	const char *name; /* the path, or "standard input" */
	int fd;
	bool is_file; /* so `size` is known, and input_read_at works */
	uint64_t size;
	uint64_t date;	 /* of a file's last change, in nanoseconds since 1970; else 0 */
	uint64_t offset; /* of the next byte */

	uint64_t origin; /* standard input may be a file that is partly read */
	ARRAY(uint8_t) buffer;
	size_t consumed;
	bool has_ended;
	int failure;
};

/* "-" is standard input. The path must outlive the input. Close it on failure too. */
int input_open(struct input *input, const char *path, struct error *err);
void input_close(struct input *input);

/*
 * What is buffered of the bytes ahead: at least `size`, unless the input ends first. They last
 * until the next peek or skip. Memory grows with the bytes that arrive, never with `size`.
 */
struct cursor input_peek(struct input *input, size_t size);

bool input_starts_with(struct input *input, const char *magic);

/* False if the input ends first. */
bool input_skip(struct input *input, uint64_t size);

/* Waits for bytes or the end. False if the time ran out first, or a signal came. */
bool input_wait(const struct input *input, int timeout_ms);

/* Copies the rest of a pipe to a nameless temporary file, and goes on with that from offset 0. */
int input_make_file(struct input *input, struct error *err);

/* Reads from any place in a file. False unless all the bytes are there. */
bool input_read_at(const struct input *input, uint64_t offset, void *bytes, size_t size);

int input_check(const struct input *input, struct error *err);
