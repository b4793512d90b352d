#include "bench/stopwatch.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/scope.h"
#include "capture/command.h"

uint64_t process_cpu_time(pid_t pid)
{
	clockid_t clock;

	return clock_getcpuclockid(pid, &clock) ? 0 : clock_read(clock);
}

static uint64_t usage_cpu_time(const struct rusage *usage)
{
	return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * NS_PER_SECOND +
	       (usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * NS_PER_US;
}

/* The command gets /dev/null in place of this process's standard streams. */
static int fork_silenced(char *const *words, struct command *command, struct error *err)
{
	AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	AUTO_CLOSE int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	AUTO_CLOSE int messages = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);

	if (null < 0 || output < 0 || messages < 0)
		return error_system(err, -errno, "cannot silence the command");
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);

	const int status = command_fork(command, &(struct target_options){ words }, err);

	dup2(output, STDOUT_FILENO);
	dup2(messages, STDERR_FILENO);
	return status;
}

static int run_command(struct command *command, struct error *err)
{
	int status;

	if (command_release(command, err))
		return err->code;
	if (waitpid(command->pid, &status, 0) < 0)
		return error_system(err, -errno, "cannot wait for %s", command->path);
	if (WIFSIGNALED(status))
		return error_set(err, -ECHILD, "the command failed: %s; run it alone to see why",
				 strsignal(WTERMSIG(status)));
	if (status)
		return error_set(err, -ECHILD,
				 "the command failed with status %d; run it alone to see why",
				 WEXITSTATUS(status));
	return 0;
}

/* What this process and its children have used so far. */
static void read_usage(uint64_t *cpu, uint64_t *switches)
{
	struct rusage own, children;

	getrusage(RUSAGE_SELF, &own);
	getrusage(RUSAGE_CHILDREN, &children);
	*cpu = usage_cpu_time(&own) + usage_cpu_time(&children);
	*switches = own.ru_nvcsw + own.ru_nivcsw + children.ru_nvcsw + children.ru_nivcsw;
}

int stopwatch_run(const struct subject *subject, struct error *err)
{
	struct timing timing = { 0 };
	uint64_t cpu_before, switches_before;
	struct command command = { 0 };

	if (subject->command && fork_silenced(subject->command, &command, err))
		return err->code;
	timing.profiler_cpu = process_cpu_time(getppid());
	read_usage(&cpu_before, &switches_before);
	timing.start = clock_now();
	if (subject->command ? run_command(&command, err)
			     : load_run(&subject->load, subject->steps, &timing.stall, err))
		return err->code;
	timing.end = clock_now();
	read_usage(&timing.cpu, &timing.switches);
	timing.cpu -= cpu_before;
	timing.switches -= switches_before;
	if (write(STDOUT_FILENO, &timing, sizeof(timing)) != sizeof(timing))
		return error_system(err, -errno, "cannot report the timing");
	return 0;
}
