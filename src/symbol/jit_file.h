/* Follows a perf map or a jitdump file as its runtime writes it. */
#pragma once

#include <sys/stat.h>

#include "symbol/jitdump.h"
#include "symbol/perf_map.h"

struct jit_file {
	char *path; /* as the process sees it; NULL if there is no such file */
	bool is_jitdump;
	bool has_warned;
	int fd; /* negative until it is found */
	struct jit_code code;

	uint64_t offset;    /* of the first byte that is not parsed */
	uint64_t tail_hash; /* of the bytes before it, to notice a file that was written anew */
	uint64_t read_time;
	uint64_t birth_time; /* of a live map; else 0 */
	struct timespec seen_change;
	off_t seen_size;
	struct perf_map_parser map_parser;
	struct jitdump_parser dump_parser;
};

void jit_file_init(struct jit_file *file, bool is_jitdump);
void jit_file_deinit(struct jit_file *file);

/* Takes over the descriptor, and reads that file from now on. */
void jit_file_follow(struct jit_file *file, int fd);

/*
 * Reads what is new, and returns whether there was anything. A live file's lines are dated by when
 * they appeared. `now` is 0 if the file is not live.
 */
bool jit_file_update(struct jit_file *file, uint64_t now);

/* The function at the address as of the time, or NULL. It lasts until the next update. */
const struct jit_function *jit_file_find(const struct jit_file *file, uint64_t address,
					 uint64_t time);

/* At most one warning is given for a file. */
void jit_file_warn(struct jit_file *file, const char *problem);

/* Warns if it ends in the middle of an entry. */
void jit_file_finish(struct jit_file *file);
