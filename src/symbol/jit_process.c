#include "symbol/jit_process.h"

#include <string.h>

#include "base/clock.h"
#include "base/safe_path.h"
#include "base/scope.h"
#include "base/text.h"
#include "binary/untrusted_file.h"

/* Some file systems keep times in whole seconds, or even in pairs of them. */
#define FILE_TIME_SLACK_SECONDS 2
#define START_TIME_FIELD 22

static FILE *open_process_file(int folder, const char *name)
{
	const int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
	FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");

	if (!stream)
		scope_close(&fd);
	return stream;
}

/* Notes its users, and returns its pid as it knows it itself. */
static uint32_t read_status(struct jit_process *process, int folder)
{
	AUTO_FCLOSE FILE *status = open_process_file(folder, "status");
	AUTO_FREE char *line = NULL;
	uint32_t own_pid = process->pid;
	size_t capacity = 0;

	while (status && getline(&line, &capacity, status) > 0) {
		char *at = strchr(line, '\t');

		for (size_t i = 0; at && text_starts_with(line, "Uid:") && i < 2; i++)
			process->users[i] = strtoul(at, &at, 10);
		if (at && text_starts_with(line, "NStgid:"))
			own_pid = strtoul(strrchr(line, '\t'), NULL, 10);
	}
	return own_pid;
}

static uint64_t read_start_date(uint32_t pid)
{
	char text[1024] = "";

	snprintf(text, sizeof(text), "/proc/%u/stat", pid);

	AUTO_CLOSE const int fd = open(text, O_RDONLY | O_CLOEXEC);

	text[read_at(fd, text, sizeof(text) - 1, 0)] = '\0';

	/* The second field, the name, may hold spaces. */
	const char *at = strrchr(text, ')');

	for (int field = 2; at && field < START_TIME_FIELD; field++)
		at = strchr(at + 1, ' ');
	if (!at)
		return 0;

	const uint64_t boot = clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME);

	return boot + strtoull(at, NULL, 10) * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}

struct jit_process *jit_process_new(uint32_t pid, bool is_live, int fallback_root)
{
	AUTO_CLOSE const int folder = is_live ? process_folder_open(pid) : -1;
	AUTO_FREE struct jit_process *process = malloc(sizeof(*process));
	gid_t group;

	if (!process)
		return NULL;
	*process = (struct jit_process){ .pid = pid,
					 .is_live = is_live,
					 .fallback_root = fallback_root,
					 .users = { getuid(), geteuid() } };
	/* Until its own users are known, the files of whoever runs lbrstack count. */
	sudo_user(&process->users[0], &group);
	jit_file_init(&process->map, false);
	jit_file_init(&process->dump, true);
	if (asprintf(&process->map.path, "/tmp/perf-%u.map",
		     folder >= 0 ? read_status(process, folder) : pid) < 0)
		return NULL;
	process->root = process_root_open(folder);
	process->start_date = folder >= 0 ? read_start_date(pid) : 0;
	return take_pointer(process);
}

void jit_process_free(struct jit_process *process)
{
	if (!process)
		return;
	jit_file_deinit(&process->map);
	jit_file_deinit(&process->dump);
	scope_close(&process->root);
	free(process);
}

bool jit_process_set_jitdump(struct jit_process *process, const char *path)
{
	if (process->dump.path && strcmp(process->dump.path, path) == 0)
		return true;
	jit_file_deinit(&process->dump);
	jit_file_init(&process->dump, true);
	process->dump.path = strdup(path);
	return process->dump.path;
}

static bool is_known_owner(const struct jit_process *process, uid_t owner)
{
	return owner == 0 || owner == process->users[0] || owner == process->users[1];
}

static bool is_trusted_owner(struct jit_process *process, uid_t owner)
{
	/* A server may have given up root since we looked. */
	if (!is_known_owner(process, owner) && process->root >= 0) {
		AUTO_CLOSE const int folder = process_folder_open(process->pid);

		read_status(process, folder);
	}
	return is_known_owner(process, owner);
}

static int open_file(const struct jit_process *process, const char *path)
{
	if (process->root >= 0)
		return untrusted_open(process->root, path);

	const int fd = untrusted_open(process->fallback_root, path);

	return fd == -ENOENT && process->fallback_root != OWN_ROOT ? untrusted_open(OWN_ROOT, path)
								   : fd;
}

static bool is_followed(const struct jit_file *file, const struct stat *status)
{
	struct stat followed;

	return file->fd >= 0 && fstat(file->fd, &followed) == 0 &&
	       followed.st_ino == status->st_ino && followed.st_dev == status->st_dev;
}

/* The file may come late, and some runtimes replace it with a new one. */
static void look_for(struct jit_process *process, struct jit_file *file)
{
	/* Asked first, since the runtime may create the file at any moment. */
	if (process->root >= 0 && !untrusted_exists(process->root, file->path))
		return;

	AUTO_CLOSE int fd = open_file(process, file->path);
	struct stat status;

	if (fd == -EMEDIUMTYPE)
		jit_file_warn(file, "is not a regular file");
	else if (fd == -ENOENT && process->root >= 0 && file->fd < 0)
		jit_file_warn(file, "is a link to nothing within the process's root");
	else if (fd < 0 && fd != -ENOENT && file->fd < 0)
		jit_file_warn(file, "cannot be opened");
	if (fd < 0 || fstat(fd, &status) != 0 || is_followed(file, &status))
		return;
	if (!is_trusted_owner(process, status.st_uid))
		jit_file_warn(file, process->root >= 0
					    ? "belongs to neither root nor the process's user"
					    : "belongs to neither root nor you");
	else if (status.st_mtime + FILE_TIME_SLACK_SECONDS <
		 (time_t)(process->start_date / NS_PER_SECOND))
		jit_file_warn(file, "is left over from an earlier process");
	else
		jit_file_follow(file, take_fd(&fd));
}

static bool update_file(struct jit_process *process, struct jit_file *file)
{
	if (file->path)
		look_for(process, file);
	return jit_file_update(file, process->is_live ? process->update_time : 0);
}

bool jit_process_update(struct jit_process *process)
{
	process->update_time = clock_now();

	const bool map_has_grown = update_file(process, &process->map);

	return update_file(process, &process->dump) || map_has_grown;
}

bool jit_process_is_running(const struct jit_process *process)
{
	AUTO_CLOSE const int folder = process->is_live ? process_folder_open(process->pid) : -1;

	return folder >= 0;
}

const struct jit_function *jit_process_find(const struct jit_process *process, uint64_t address,
					    uint64_t time, const char **name)
{
	/* A jitdump file goes first, because its times are exact. */
	const struct jit_file *sources[] = { &process->dump, &process->map };

	for (size_t i = 0; i < COUNT_OF(sources); i++) {
		const struct jit_function *function = jit_file_find(sources[i], address, time);

		if (function) {
			*name = jit_function_name(&sources[i]->code, function);
			return function;
		}
	}
	return NULL;
}
