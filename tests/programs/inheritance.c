/* inheritance FILE: writes down what it was started with, and ends with status 7. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define DESCRIPTORS 256

int main(int argc, char **argv)
{
	int flags[DESCRIPTORS];

	for (int fd = 0; fd < DESCRIPTORS; fd++)
		flags[fd] = fcntl(fd, F_GETFL);

	FILE *out = argc == 2 ? fopen(argv[1], "w") : NULL;
	struct sigaction action;
	struct rlimit limit;
	sigset_t blocked;
	cpu_set_t cpus;

	if (!out)
		return 1;
	for (int fd = 0; fd < DESCRIPTORS; fd++)
		if (flags[fd] >= 0)
			fprintf(out, "descriptor %d %x\n", fd, flags[fd]);
	sigprocmask(SIG_SETMASK, NULL, &blocked);
	for (int number = 1; number < NSIG; number++)
		if (sigaction(number, NULL, &action) == 0)
			fprintf(out, "signal %d ignored=%d blocked=%d\n", number,
				action.sa_handler == SIG_IGN, sigismember(&blocked, number));
	for (int resource = 0; resource < RLIM_NLIMITS; resource++)
		if (getrlimit(resource, &limit) == 0)
			fprintf(out, "limit %d %lu %lu\n", resource, limit.rlim_cur,
				limit.rlim_max);
	for (char **variable = environ; *variable; variable++)
		fprintf(out, "%s\n", *variable);
	sched_getaffinity(0, sizeof(cpus), &cpus);
	fprintf(out, "cpus %d nice %d umask %o\n", CPU_COUNT(&cpus), getpriority(PRIO_PROCESS, 0),
		umask(0));
	return fclose(out) == 0 ? 7 : 1;
}
