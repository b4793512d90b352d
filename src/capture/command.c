#include "capture/command.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/safe_path.h"
#include "base/scope.h"
#include "capture/inheritance.h"
#include "capture/perf_open.h"

#define EXIT_NOT_RUN 127
#define LOADER "/lib64/ld-linux-x86-64.so.2"

static int check_program(const char *path)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return -errno;
	if (S_ISDIR(status.st_mode))
		return -EISDIR;
	return access(path, X_OK) == 0 ? 0 : -errno;
}

int find_program(const char *name, char path[PATH_MAX])
{
	int result = -ENOENT;

	if (strchr(name, '/')) {
		snprintf(path, PATH_MAX, "%s", name);
		return check_program(path);
	}
	for (const char *folder = getenv("PATH") ?: "/usr/bin:/bin"; *name;) {
		const int length = (int)strcspn(folder, ":");

		snprintf(path, PATH_MAX, "%.*s/%s", length ?: 1, length ? folder : ".", name);

		const int verdict = check_program(path);

		if (verdict == 0 || verdict == -EACCES)
			result = verdict;
		if (verdict == 0 || !folder[length])
			break;
		folder += length + 1;
	}
	return result;
}

static int cannot_run(struct error *err, int code, const char *name)
{
	return error_set(err, code,
			 "cannot run %s: %s; check the command's name, its permissions and PATH",
			 name, strerror(-code));
}

/* Looked up before the fork, after which a library's locks may be held for good. */
static void find_user(struct command *command, const struct target_options *target)
{
	command->changes_user =
		!target->command_keeps_root && sudo_user(&command->user, &command->group);

	struct passwd storage, *entry = NULL;
	char strings[4096];

	if (!command->changes_user ||
	    getpwuid_r(command->user, &storage, strings, sizeof(strings), &entry) != 0)
		entry = NULL;

	if (entry) {
		snprintf(command->name, sizeof(command->name), "%s", entry->pw_name);
		snprintf(command->home, sizeof(command->home), "%s", entry->pw_dir);
	}
	command->group_count = COUNT_OF(command->groups);
	if (!entry || getgrouplist(entry->pw_name, command->group, command->groups,
				   &command->group_count) < 0)
		command->group_count = 0;
}

static bool become_user(const struct command *command)
{
	/* sudo has set these to root's. */
	if (command->name[0] &&
	    (setenv("HOME", command->home, 1) != 0 || setenv("USER", command->name, 1) != 0 ||
	     setenv("LOGNAME", command->name, 1) != 0))
		return false;
	return !command->changes_user ||
	       (setgroups(command->group_count, command->groups) == 0 &&
		setgid(command->group) == 0 && setuid(command->user) == 0);
}

static void leave_terminal(int output)
{
	if (isatty(STDIN_FILENO))
		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
		if (isatty(fd))
			dup2(output, fd);
}

static _Noreturn void run_child(const struct command *command, const struct target_options *target,
				int channel)
{
	char go;

	/* End of file means that the set-up failed, or that the profiler died. */
	if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) != 1)
		_exit(EXIT_NOT_RUN);
	if (target->command_output)
		leave_terminal(target->command_output);
	inheritance_restore();
	if (become_user(command))
		execvp(command->path, target->command);

	const int code = -errno;

	send(channel, &code, sizeof(code), MSG_NOSIGNAL);
	_exit(EXIT_NOT_RUN);
}

int command_fork(struct command *command, const struct target_options *target, struct error *err)
{
	const int result = find_program(target->command[0], command->path);
	int ends[2];

	if (result < 0)
		return cannot_run(err, result, target->command[0]);
	find_user(command, target);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return perf_open_error(err, -errno, "a channel to the command");

	const pid_t pid = fork();

	if (pid == 0) {
		close(ends[0]);
		run_child(command, target, ends[1]);
	}
	if (pid < 0) {
		error_system(err, -errno, "cannot start a process");
		close(ends[0]);
	}
	close(ends[1]);
	command->channel = ends[0];
	command->pid = MAX(pid, 0);
	return pid < 0 ? err->code : 0;
}

int command_release(struct command *command, struct error *err)
{
	int code = 0;

	command->is_released = true;
	if (send(command->channel, "", 1, MSG_NOSIGNAL) == 1)
		TEMP_FAILURE_RETRY(recv(command->channel, &code, sizeof(code), 0));
	close(command->channel);
	return code ? cannot_run(err, code, command->path) : 0;
}

static bool wait_for(struct command *command, int flags)
{
	int status = 0;

	if (!command->has_ended && TEMP_FAILURE_RETRY(waitpid(command->pid, &status, flags)) != 0) {
		command->has_ended = true;
		command->status =
			WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	}
	return command->has_ended;
}

bool command_reap(struct command *command)
{
	return wait_for(command, WNOHANG);
}

static bool reap_within(struct command *command, int milliseconds)
{
	while (!command_reap(command) && milliseconds-- > 0)
		usleep(1000);
	return command->has_ended;
}

void command_end(struct command *command, int patience_ms)
{
	if (!command->pid || command->has_ended)
		return;
	if (!command->is_released) {
		close(command->channel);
		kill(command->pid, SIGKILL);
		wait_for(command, 0);
	}
	if (reap_within(command, patience_ms))
		return;
	kill(command->pid, SIGTERM);
	reap_within(command, 2000);
	/* Its end was our doing, and so no failure of its own. */
	command->has_ended = true;
	command->status = 0;
}

/* A script's interpreter, or the program itself. */
static void find_binary(const char *program, char path[PATH_MAX])
{
	char line[PATH_MAX];
	const char *name = program;

	if (read_first_line(program, line, sizeof(line)) && line[0] == '#' && line[1] == '!')
		name = line + 2 + strspn(line + 2, " \t");
	snprintf(path, PATH_MAX, "%.*s", name == program ? PATH_MAX : (int)strcspn(name, " \t\r"),
		 name);
}

/* As ldd does: the loader resolves the libraries, and runs none of their code. */
static _Noreturn void run_loader(const struct command *command, const char *binary, int output)
{
	dup2(output, STDOUT_FILENO);
	dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
	if (become_user(command))
		execl(LOADER, LOADER, "--list", binary, NULL);
	_exit(EXIT_NOT_RUN);
}

void command_list_files(const struct command *command, const char *program,
			void (*found)(void *context, const char *path), void *context)
{
	char binary[PATH_MAX], line[2 * PATH_MAX];
	int ends[2];

	find_binary(program, line);
	if (!realpath(line, binary) || pipe2(ends, O_CLOEXEC) != 0)
		return;

	const pid_t loader = fork();

	if (loader == 0)
		run_loader(command, binary, ends[1]);
	close(ends[1]);
	found(context, binary);

	AUTO_CLOSE int fd = ends[0];
	AUTO_FCLOSE FILE *listing = fdopen(fd, "r");

	if (listing)
		take_fd(&fd);
	while (listing && fgets(line, sizeof(line), listing)) {
		char *path = strchr(line, '/'), *end = strrchr(line, '(');

		if (!path || !end || end < path)
			continue;
		end[-1] = '\0';
		if (realpath(path, binary))
			found(context, binary);
	}
	if (loader > 0) {
		kill(loader, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(loader, NULL, 0));
	}
}
