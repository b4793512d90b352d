/* Whom a capture is of, checked against the running system. */
#pragma once

#include "bpf/abi.h"
#include "capture/command.h"
#include "process/procfs.h"

struct targets {
	enum target_kind kind;
	id_list pids; /* of TARGET_PIDS: those named and any descendants, or the command's */
	id_list online_cpus, chosen_cpus;
	uint64_t cgroup_id;
	char comm[TASK_NAME_SIZE];
	struct command command;
	int ending_fd; /* an epoll of the processes whose end is the run's; -1 if there are none */
	ARRAY(int) pidfds;
	size_t ended_count;
};

/* Forks the command, if there is one. Call targets_deinit after a failure too. */
int targets_init(struct targets *targets, const struct target_options *options, struct error *err);
void targets_deinit(struct targets *targets);

/* Adds the descendants that are not among the targets yet. Their ends do not end the run. */
int targets_add_descendants(struct targets *targets, struct error *err);

/* Call it when `ending_fd` is readable. */
bool targets_have_ended(struct targets *targets);

void targets_describe(const struct target_options *options, char *text, size_t size);

/* Whether the target is a command that has yet to be executed. */
static inline bool targets_start_at_exec(const struct targets *targets)
{
	return targets->kind == TARGET_PIDS && targets->command.pid;
}
