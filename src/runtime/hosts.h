/* Which processes run a runtime, and how each is set up. A process has at most one. */
#pragma once

#include "process/process.h"
#include "runtime/runtime.h"

struct runtime_hosts {
	struct table by_pid;
	struct table binaries; /* what each holds, so that it is searched once */
	uint32_t warned_rows;
	/* Hears of each host whose frames can be read now, soon, or after all not. May be NULL. */
	void (*note_ready)(void *context, const struct runtime_host *host);
	void *context;
};

void runtime_hosts_init(struct runtime_hosts *hosts);
void runtime_hosts_deinit(struct runtime_hosts *hosts);

/* These return false when memory runs out. With no process, this prepares for a file that will be
 * run. */
bool runtime_hosts_note_mapping(struct runtime_hosts *hosts, const struct process *process,
				uint32_t tid, const struct mapping *mapping);
bool runtime_hosts_note_fork(struct runtime_hosts *hosts, uint32_t parent, uint32_t child);

/* After an exit or an exec. */
void runtime_hosts_forget(struct runtime_hosts *hosts, uint32_t pid);
void runtime_hosts_forget_code(struct runtime_hosts *hosts, const struct code *code);

/* NULL if the process has no runtime. One that was starting is studied again, now and then. */
const struct runtime_host *runtime_hosts_find(struct runtime_hosts *hosts, uint32_t pid,
					      uint32_t tid);
