#include "process/procfs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/scope.h"
#include "base/text.h"

#define PROC_PATH_SIZE 64

static int list_numbers(const char *path, id_list *ids)
{
	AUTO_CLOSEDIR DIR *folder = opendir(path);

	if (!folder)
		return -errno;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		const uint32_t id = strtoul(entry->d_name, NULL, 10);

		if (id && !array_push(ids, id))
			return -ENOMEM;
	}
	return 0;
}

int procfs_list_processes(id_list *pids)
{
	return list_numbers("/proc", pids);
}

int procfs_list_threads(uint32_t pid, id_list *tids)
{
	char path[PROC_PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%u/task", pid);
	return list_numbers(path, tids);
}

/* The rest of the first line that has this prefix, for the caller to free, or NULL. */
static char *find_line(uint32_t pid, const char *file, const char *prefix)
{
	char path[PROC_PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%u/%s", pid, file);

	AUTO_FCLOSE FILE *stream = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	while (stream && getline(&line, &size, stream) > 0)
		if (text_starts_with(line, prefix))
			return strndup(line + strlen(prefix), strcspn(line + strlen(prefix), "\n"));
	return NULL;
}

uint32_t procfs_process_of(uint32_t tid)
{
	AUTO_FREE char *value = find_line(tid, "status", "Tgid:");

	return value ? strtoul(value, NULL, 10) : 0;
}

uint32_t procfs_parent_of(uint32_t pid)
{
	AUTO_FREE char *value = find_line(pid, "status", "PPid:");

	return value ? strtoul(value, NULL, 10) : 0;
}

static bool ids_differ(uint32_t pid, const char *prefix)
{
	AUTO_FREE char *ids = find_line(pid, "status", prefix);
	char *rest = NULL;
	const unsigned long real = ids ? strtoul(ids, &rest, 10) : 0;

	return ids && strtoul(rest, NULL, 10) != real;
}

bool procfs_has_raised_privilege(uint32_t pid)
{
	return ids_differ(pid, "Uid:") || ids_differ(pid, "Gid:");
}

char *procfs_read_cgroup(uint32_t pid)
{
	return find_line(pid, "cgroup", "0::") ?: strdup("");
}

bool read_first_line(const char *path, char *line, size_t size)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	const ssize_t length = fd < 0 ? -1 : read(fd, line, size - 1);

	line[MAX(length, 0)] = '\0';
	line[strcspn(line, "\n")] = '\0';
	return length >= 0;
}

bool procfs_read_comm(uint32_t pid, uint32_t tid, char comm[COMM_SIZE])
{
	char path[PROC_PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%u/task/%u/comm", pid, tid);
	return read_first_line(path, comm, COMM_SIZE);
}

/* False for a line that is no executable mapping. */
static bool parse_mapping(char *line, struct mapping_event *mapping)
{
	char *at = line;

	*mapping = (struct mapping_event){ .start = strtoull(at, &at, 16) };
	if (*at++ != '-')
		return false;
	mapping->end = strtoull(at, &at, 16);
	if (strnlen(at, 6) < 6 || at[3] != 'x')
		return false;
	mapping->file_offset = strtoull(at + 5, &at, 16);

	const unsigned major = strtoul(at, &at, 16);
	const unsigned minor = *at == ':' ? strtoul(at + 1, &at, 16) : 0;

	mapping->device = makedev(major, minor);
	mapping->inode = strtoull(at, &at, 10);
	at += strspn(at, " ");
	at[strcspn(at, "\n")] = '\0';
	mapping->path = *at && !text_starts_with(at, "[anon:") ? at : "//anon";
	return true;
}

/* Returns 1 if the thread has mappings. One that has exited has none, though its process may. */
static int describe_mappings(struct event *event, const struct event_sink *sink, struct error *err)
{
	char path[PROC_PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%u/task/%u/maps", event->pid, event->tid);

	AUTO_FCLOSE FILE *stream = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	size_t size = 0;
	int found = 0;

	if (!stream && (errno == EACCES || errno == EPERM))
		return error_set(
			err, -EACCES,
			"may not read the mappings of process %u; run as root, or add CAP_SYS_PTRACE",
			event->pid);
	if (!stream && errno != ENOENT && errno != ESRCH)
		return error_system(err, -errno, "cannot read %s", path);
	event->kind = EVENT_MAPPING;
	event->comm = NULL;
	while (stream && getline(&line, &size, stream) > 0) {
		const int result = parse_mapping(line, &event->mapping)
					   ? sink->take(sink->context, event, err)
					   : 0;

		if (result < 0)
			return result;
		found = 1;
	}
	return found;
}

int procfs_describe(uint32_t pid, uint64_t time, const struct event_sink *sink, struct error *err)
{
	AUTO_ARRAY id_list tids = { 0 };
	bool has_mappings = false;

	if (procfs_list_threads(pid, &tids) == -ENOMEM)
		return error_no_memory(err);
	array_for_each(tid, &tids) {
		char comm[COMM_SIZE];
		struct event event = { EVENT_COMM, pid, *tid, time, .comm = comm };
		int result = procfs_read_comm(pid, *tid, comm)
				     ? sink->take(sink->context, &event, err)
				     : 0;

		if (result == 0 && !has_mappings) {
			result = describe_mappings(&event, sink, err);
			has_mappings = result > 0;
		}
		if (result < 0)
			return result;
	}
	return has_mappings;
}
