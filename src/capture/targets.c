#include "capture/targets.h"

#include <linux/magic.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/log.h"
#include "base/scope.h"
#include "base/text.h"
#include "capture/perf_open.h"

static int await_end(struct targets *targets, uint32_t pid, struct error *err)
{
	if (targets->ending_fd < 0)
		targets->ending_fd = epoll_create1(EPOLL_CLOEXEC);

	AUTO_CLOSE int fd = targets->ending_fd < 0 ? -1 : (int)syscall(SYS_pidfd_open, pid, 0);
	struct epoll_event once = { .events = EPOLLIN | EPOLLONESHOT };

	if (fd < 0 || epoll_ctl(targets->ending_fd, EPOLL_CTL_ADD, fd, &once) != 0)
		return perf_open_error(err, -errno, "the target process");
	if (!array_reserve(&targets->pidfds, 1))
		return error_no_memory(err);
	targets->pidfds.items[targets->pidfds.count++] = take_fd(&fd);
	return 0;
}

static int add_process(struct targets *targets, uint32_t id, struct error *err)
{
	errno = 0;

	const uint32_t pid = procfs_process_of(id);

	if (!pid && (errno == EMFILE || errno == ENOMEM))
		return perf_open_error(err, -errno, "the target process");
	if (!pid)
		return error_set(err, -ESRCH, "there is no process %u; `pgrep NAME` finds a pid",
				 id);
	if (id_list_has(&targets->pids, pid))
		return 0;
	return array_push(&targets->pids, pid) ? await_end(targets, pid, err)
					       : error_no_memory(err);
}

struct kinship {
	uint32_t pid, parent;
};

/* lbrstack may itself be a descendant, as with `-p $$`, and is left out. */
static bool find_descendants(const id_list *ancestors, id_list *found)
{
	AUTO_ARRAY id_list everyone = { 0 };
	AUTO_ARRAY ARRAY(struct kinship) others = { 0 };

	if (procfs_list_processes(&everyone) == -ENOMEM)
		return false;
	array_for_each(pid, &everyone)
		if (*pid != (uint32_t)getpid() && !id_list_has(ancestors, *pid) &&
		    !array_push(&others, (struct kinship){ *pid, procfs_parent_of(*pid) }))
			return false;
	for (size_t i = 0; i < ancestors->count + found->count; i++) {
		const uint32_t parent = i < ancestors->count ? ancestors->items[i]
							     : found->items[i - ancestors->count];

		array_for_each(other, &others)
			if (other->parent == parent && !array_push(found, other->pid))
				return false;
	}
	return true;
}

int targets_add_descendants(struct targets *targets, struct error *err)
{
	AUTO_ARRAY id_list found = { 0 };

	if (!find_descendants(&targets->pids, &found))
		return error_no_memory(err);
	array_for_each(pid, &found)
		if (!array_push(&targets->pids, *pid))
			return error_no_memory(err);
	return 0;
}

static int say_if_children_are_left_out(const struct targets *targets, struct error *err)
{
	AUTO_ARRAY id_list found = { 0 };

	if (!find_descendants(&targets->pids, &found))
		return error_no_memory(err);
	if (found.count)
		log_notice("the target has %zu child process%s that %s left out; add --children",
			   found.count, found.count == 1 ? "" : "es",
			   found.count == 1 ? "is" : "are");
	return 0;
}

static bool is_cgroup(const char *path, uint64_t *id)
{
	struct statfs system;
	struct stat status;

	if (statfs(path, &system) != 0 || system.f_type != CGROUP2_SUPER_MAGIC ||
	    stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
		return false;
	*id = status.st_ino;
	return true;
}

static int find_cgroup(struct targets *targets, const char *name, struct error *err)
{
	static const char *const roots[] = { "", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/" };

	for (size_t i = 0; i < COUNT_OF(roots); i++) {
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "%s%s", roots[i], name);
		if (is_cgroup(path, &targets->cgroup_id))
			return 0;
	}
	return error_set(
		err, -ENOENT,
		"there is no cgroup %s; give a folder under /sys/fs/cgroup, in the unified hierarchy",
		name);
}

static void say_if_waiting(const struct targets *targets)
{
	AUTO_ARRAY id_list pids = { 0 };

	procfs_list_processes(&pids);
	array_for_each(pid, &pids) {
		char comm[COMM_SIZE];

		if (procfs_read_comm(*pid, *pid, comm) && strcmp(comm, targets->comm) == 0)
			return;
	}
	log_notice("no process is named \"%s\" yet; waiting for one", targets->comm);
}

static int drop_offline_cpus(struct targets *targets, struct error *err)
{
	id_list *chosen = &targets->chosen_cpus;
	const size_t asked = chosen->count;
	uint32_t offline = 0;

	chosen->count = 0;
	for (size_t i = 0; i < asked; i++) {
		if (id_list_has(&targets->online_cpus, chosen->items[i]))
			chosen->items[chosen->count++] = chosen->items[i];
		else if (i == chosen->count)
			offline = chosen->items[i];
	}
	if (!chosen->count)
		return error_set(err, -ENODEV, "CPU %u is not online; `lscpu` lists those that are",
				 offline);
	if (chosen->count < asked)
		log_notice("CPU %u is not online: recording on %zu of the %zu that -C names",
			   offline, (size_t)chosen->count, asked);
	return 0;
}

static int choose_cpus(struct targets *targets, const char *text, struct error *err)
{
	if (cpu_list_online(&targets->online_cpus, err) < 0)
		return err->code;
	if (!text)
		return cpu_list_online(&targets->chosen_cpus, err);

	const int result = cpu_list_parse(text, &targets->chosen_cpus);

	if (result == -ENOMEM)
		return error_no_memory(err);
	if (result < 0)
		return error_usage(err, "\"%s\" is no list of CPUs; give one such as 0-3,8", text);
	return drop_offline_cpus(targets, err);
}

int targets_init(struct targets *targets, const struct target_options *options, struct error *err)
{
	*targets = (struct targets){ .kind = TARGET_PIDS, .ending_fd = -1 };
	if (choose_cpus(targets, options->cpus, err) < 0)
		return err->code;
	if (options->all || options->cpus) {
		targets->kind = TARGET_ALL;
	} else if (options->comm) {
		targets->kind = TARGET_COMM;
		snprintf(targets->comm, sizeof(targets->comm), "%s", options->comm);
		say_if_waiting(targets);
	} else if (options->cgroup) {
		targets->kind = TARGET_CGROUP;
		if (find_cgroup(targets, options->cgroup, err) < 0)
			return err->code;
	} else if (!options->command && !options->pids.count) {
		return error_usage(
			err, "there is no target; give -- COMMAND, -p PID, --comm, --cgroup or -a");
	}
	array_for_each(id, &options->pids)
		if (add_process(targets, *id, err) < 0)
			return err->code;
	if (options->pids.count)
		return options->children ? targets_add_descendants(targets, err)
					 : say_if_children_are_left_out(targets, err);
	if (!options->command)
		return 0;
	return command_fork(&targets->command, options, err)
		       ?: add_process(targets, targets->command.pid, err);
}

void targets_deinit(struct targets *targets)
{
	command_end(&targets->command, 0);
	array_for_each(fd, &targets->pidfds)
		close(*fd);
	scope_close(&targets->ending_fd);
	array_deinit(&targets->pidfds);
	array_deinit(&targets->pids);
	array_deinit(&targets->online_cpus);
	array_deinit(&targets->chosen_cpus);
}

bool targets_have_ended(struct targets *targets)
{
	struct epoll_event event;

	while (epoll_wait(targets->ending_fd, &event, 1, 0) == 1)
		targets->ended_count++;
	return targets->ended_count == targets->pidfds.count;
}

/* "postgres, pid 812 and its children" */
static void describe_pids(const struct target_options *options, char *text, size_t size)
{
	const uint32_t *first = options->pids.items;
	char name[COMM_SIZE];

	if (procfs_read_comm(*first, procfs_process_of(*first), name))
		text_append(text, size, "%s, ", name);
	array_for_each(pid, &options->pids)
		text_append(text, size, "%s%u", pid == first ? "pid " : ",", *pid);
	if (options->children)
		text_append(text, size, " and %s children",
			    options->pids.count == 1 ? "its" : "their");
}

void targets_describe(const struct target_options *options, char *text, size_t size)
{
	text[0] = '\0';
	if (options->cpus)
		text_append(text, size, "CPUs %s", options->cpus);
	else if (options->all)
		text_append(text, size, "all processes");
	else if (options->comm)
		text_append(text, size, "processes named %s", options->comm);
	else if (options->cgroup)
		text_append(text, size, "cgroup %s", options->cgroup);
	else if (options->pids.count)
		describe_pids(options, text, size);
	else
		for (char *const *word = options->command; word && *word; word++)
			text_append(text, size, "%s%s", word == options->command ? "" : " ", *word);
}
