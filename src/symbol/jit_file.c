#include "symbol/jit_file.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/scope.h"
#include "binary/untrusted_file.h"

#define PIECE_SIZE (UINT64_C(256) << 10)
#define TAIL_SIZE 256

/* Later lines win, so the end of a map that is too large is still right where it has a name. */
#define MAP_BACKLOG_MAX (UINT64_C(32) << 20)
#define MEMORY_MAX (UINT64_C(128) << 20)

void jit_file_init(struct jit_file *file, bool is_jitdump)
{
	*file = (struct jit_file){ .is_jitdump = is_jitdump, .fd = -1 };
	jit_code_init(&file->code);
}

void jit_file_deinit(struct jit_file *file)
{
	scope_close(&file->fd);
	jit_code_deinit(&file->code);
	free(file->path);
}

void jit_file_warn(struct jit_file *file, const char *problem)
{
	if (!file->has_warned)
		log_notice("%s %s: some generated code may have no name", file->path, problem);
	file->has_warned = true;
}

static void rewind_file(struct jit_file *file)
{
	file->offset = 0;
	file->seen_size = 0;
	file->map_parser = (struct perf_map_parser){ 0 };
	file->dump_parser = (struct jitdump_parser){ 0 };
}

void jit_file_follow(struct jit_file *file, int fd)
{
	scope_close(&file->fd);
	file->fd = fd;
	rewind_file(file);
}

static uint64_t hash_tail(const struct jit_file *file)
{
	char tail[TAIL_SIZE];
	const size_t size = MIN(sizeof(tail), file->offset);

	return hash_bytes(tail, read_at(file->fd, tail, size, file->offset - size));
}

static void drop_older_names(struct jit_file *file)
{
	jit_file_warn(file, "is too large to keep whole");
	jit_code_deinit(&file->code);
}

static void parse_up_to(struct jit_file *file, uint64_t end)
{
	AUTO_FREE char *piece = malloc(PIECE_SIZE);

	file->code.out_of_memory |= !piece;
	for (uint64_t used = 1; piece && used && file->offset < end; file->offset += used) {
		const size_t size =
			read_at(file->fd, piece, MIN(PIECE_SIZE, end - file->offset), file->offset);

		if (jit_code_memory(&file->code) > MEMORY_MAX)
			drop_older_names(file);
		used = file->is_jitdump
			       ? jitdump_parse(&file->dump_parser, piece, size, &file->code)
			       : perf_map_parse(&file->map_parser, piece, size, &file->code);
	}
}

/* A file's date on the samples' clock, or 0 if that cannot be. */
static uint64_t time_of_date(struct timespec date)
{
	const uint64_t age = clock_read(CLOCK_REALTIME) - nanoseconds_of(date), now = clock_now();

	return age < now ? now - age : 0;
}

/*
 * New lines were written at some time since the last look, and count from then on. Of the last
 * one, the file's own time of change tells more. A file system that keeps whole seconds only makes
 * it too early, as it was already.
 */
static void date_last_function(struct jit_file *file, const struct stat *status)
{
	struct jit_function *last = array_last(&file->code.functions);

	if (file->offset == (uint64_t)status->st_size)
		last->time = MAX(last->time, time_of_date(status->st_mtim));
}

static uint64_t read_birth_time(int fd)
{
	struct statx status;

	if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) != 0 ||
	    !(status.stx_mask & STATX_BTIME))
		return 0;
	return time_of_date((struct timespec){ status.stx_btime.tv_sec, status.stx_btime.tv_nsec });
}

static bool has_changed(const struct jit_file *file, const struct stat *status)
{
	return status->st_size != file->seen_size ||
	       memcmp(&status->st_mtim, &file->seen_change, sizeof(file->seen_change)) != 0;
}

static void read_changes(struct jit_file *file, const struct stat *status, uint64_t now)
{
	const size_t old_count = file->code.functions.count;
	const uint64_t size = status->st_size;

	if (!file->is_jitdump && file->offset && hash_tail(file) != file->tail_hash)
		rewind_file(file);
	if (!file->is_jitdump && size > file->offset + MAP_BACKLOG_MAX) {
		drop_older_names(file);
		file->offset = size - MAP_BACKLOG_MAX;
		file->map_parser.is_inside_line = true;
	}
	file->map_parser.time = file->dump_parser.time = file->read_time;
	parse_up_to(file, size);
	file->tail_hash = hash_tail(file);
	file->seen_size = status->st_size;
	file->seen_change = status->st_mtim;
	if (now && !file->is_jitdump && file->code.functions.count > old_count) {
		if (!old_count)
			file->birth_time = read_birth_time(file->fd);
		date_last_function(file, status);
	}
	if (file->map_parser.bad_line_count)
		jit_file_warn(file, "has lines that are not \"START SIZE NAME\"");
	if (file->dump_parser.is_damaged)
		jit_file_warn(file, "is damaged");
}

bool jit_file_update(struct jit_file *file, uint64_t now)
{
	struct stat status;

	if (file->fd < 0 || fstat(file->fd, &status) != 0)
		return false;

	const bool is_news = has_changed(file, &status);

	if (is_news)
		read_changes(file, &status, now);
	file->read_time = now;
	return is_news;
}

const struct jit_function *jit_file_find(const struct jit_file *file, uint64_t address,
					 uint64_t time)
{
	/* Some runtimes write their map at exit. It says nothing of when each line came to hold. */
	return jit_code_find(&file->code, address, time < file->birth_time ? UINT64_MAX : time);
}

void jit_file_finish(struct jit_file *file)
{
	if (file->fd >= 0 && file->offset < (uint64_t)file->seen_size)
		jit_file_warn(file, "is cut short");
}
