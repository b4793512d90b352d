#include "process/procfs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/scope.h"
#include "base/text.h"
#include "process/moved_text.h"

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

/* A line of a process's maps. */
struct area {
	struct mapping_event mapping;
	bool is_executable, is_moved_text;
	char *line; /* which the path may point into */
};

typedef ARRAY(struct area) area_list;

static void area_list_deinit(area_list *areas)
{
	array_for_each(area, areas)
		free(area->line);
	array_deinit(areas);
}

static bool parse_area(struct area *area)
{
	struct mapping_event *mapping = &area->mapping;
	char *at = area->line;

	*mapping = (struct mapping_event){ .start = strtoull(at, &at, 16) };
	if (*at++ != '-')
		return false;
	mapping->end = strtoull(at, &at, 16);
	if (strnlen(at, 6) < 6)
		return false;
	area->is_executable = at[3] == 'x';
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

static int read_areas(const struct event *event, area_list *areas, struct error *err)
{
	char path[PROC_PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%u/task/%u/maps", event->pid, event->tid);

	AUTO_FCLOSE FILE *stream = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	if (!stream && (errno == EACCES || errno == EPERM))
		return error_set(
			err, -EACCES,
			"may not read the mappings of process %u; run as root, or add CAP_SYS_PTRACE",
			event->pid);
	if (!stream && errno != ENOENT && errno != ESRCH)
		return error_system(err, -errno, "cannot read %s", path);
	while (stream && getline(&line, &size, stream) > 0) {
		struct area area = { .line = array_reserve(areas, 1) ? strdup(line) : NULL };

		if (!area.line)
			return error_no_memory(err);
		if (parse_area(&area))
			areas->items[areas->count++] = area;
		else
			free(area.line);
	}
	return 0;
}

/* Huge pages may lie in a file too, which is deleted at once. */
static bool may_be_moved_text(const struct area *area)
{
	return area->is_executable &&
	       (!area->mapping.inode || text_ends_with(area->mapping.path, " (deleted)"));
}

/* A binary's data follows its code, and stays in its file when the code is moved. */
static void find_moved_text(uint32_t pid, area_list *areas)
{
	const struct mapping_event *next_file = NULL;

	for (size_t i = areas->count; i-- > 0;) {
		struct mapping_event *mapping = &areas->items[i].mapping;

		if (!may_be_moved_text(&areas->items[i]))
			next_file = mapping->inode ? mapping : next_file;
		else if (next_file && next_file->file_offset && next_file->inode != mapping->inode)
			areas->items[i].is_moved_text =
				moved_text_recognise(pid, next_file, mapping);
	}
}

/* Returns 1 if the thread has mappings. One that has exited has none, though its process may. */
static int describe_mappings(struct event *event, const struct event_sink *sink, struct error *err)
{
	AUTO(area_list_deinit) area_list areas = { 0 };

	if (read_areas(event, &areas, err) < 0)
		return err->code;
	find_moved_text(event->pid, &areas);
	event->kind = EVENT_MAPPING;
	event->comm = NULL;
	array_for_each(area, &areas) {
		event->mapping = area->mapping;

		const int result = area->is_executable ? sink->take(sink->context, event, err) : 0;

		if (result < 0)
			return result;
	}
	return areas.count > 0;
}

bool procfs_find_moved_text(const struct event *event, char path[PATH_MAX],
			    struct mapping_event *moved)
{
	AUTO(area_list_deinit) area_list areas = { 0 };
	struct error ignored;

	if (read_areas(event, &areas, &ignored) < 0)
		return false;
	find_moved_text(event->pid, &areas);
	array_for_each(area, &areas) {
		if (!area->is_moved_text || area->mapping.end <= event->mapping.start ||
		    area->mapping.start >= event->mapping.end)
			continue;
		*moved = area->mapping;
		snprintf(path, PATH_MAX, "%s", moved->path);
		moved->path = path;
		return true;
	}
	return false;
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
