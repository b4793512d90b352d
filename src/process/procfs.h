/* What /proc says of the processes that are running now. Any of them may vanish at any time. */
#pragma once

#include <limits.h>

#include "process/process.h"

typedef ARRAY(uint32_t) id_list;

static inline bool id_list_has(const id_list *list, uint32_t id)
{
	array_for_each(item, list)
		if (*item == id)
			return true;
	return false;
}

/* These append to the list, and return 0 or a negative errno. */
int procfs_list_processes(id_list *pids);
int procfs_list_threads(uint32_t pid, id_list *tids);

/* The process that a thread belongs to, or 0 if there is no such thread. */
uint32_t procfs_process_of(uint32_t tid);

/* Its parent, or 0 if it has none or is gone. */
uint32_t procfs_parent_of(uint32_t pid);

/* Whether it runs with another effective user or group than its real one. */
bool procfs_has_raised_privilege(uint32_t pid);

bool procfs_read_comm(uint32_t pid, uint32_t tid, char comm[COMM_SIZE]);

/*
 * Whether new anonymous code is a copy of a file's, as moved_text.h has it. Then `moved` is a
 * mapping of that file, whose path lies in `path`.
 */
bool procfs_find_moved_text(const struct event *event, char path[PATH_MAX],
			    struct mapping_event *moved);

/* Its path in the unified hierarchy, to be freed; "" if unknown. NULL means no memory. */
char *procfs_read_cgroup(uint32_t pid);

/* The first line of a small file, without its newline. False if it cannot be read. */
bool read_first_line(const char *path, char *line, size_t size);

/*
 * Gives the sink the names and executable mappings of a process, as events at `time`. Returns 1, or
 * 0 if the process is gone, or the sink's failure, or -EACCES if its mappings may not be read.
 */
int procfs_describe(uint32_t pid, uint64_t time, const struct event_sink *sink, struct error *err);
