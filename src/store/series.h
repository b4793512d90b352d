/*
 * The files of one `record --rotate`: PATH.20260131T235959.123Z, by the time at which each began.
 */
#pragma once

#include <sys/stat.h>

#include "base/array.h"
#include "base/output_file.h"

struct series_member {
	char *path;
	dev_t device;
	ino_t inode;
	struct timespec written; /* since inode numbers are used again */
};

/* Set `path` and `keep`, and zero the rest. */
struct series {
	const char *path;
	uint32_t keep; /* 0 keeps all */
	uint64_t last_stamp;
	ARRAY(struct series_member) finished; /* oldest first */
};

void series_deinit(struct series *series);

int series_open_next(struct series *series, struct output_file **output, struct error *err);

/*
 * Notes a finished file, and deletes the oldest beyond `keep`: only ever one that was noted here.
 */
int series_add(struct series *series, const struct output_file *output, struct error *err);
