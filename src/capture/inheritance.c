#include "capture/inheritance.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/resource.h>

static struct {
	bool is_known;
	sigset_t ignored, blocked;
	struct rlimit limits[RLIM_NLIMITS];
} at_start;

/* The soft limit before it was raised, or 0. */
static _Atomic rlim_t descriptor_limit;

void inheritance_remember(void)
{
	struct sigaction action;

	sigemptyset(&at_start.ignored);
	for (int number = 1; number < NSIG; number++)
		if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			sigaddset(&at_start.ignored, number);
	sigprocmask(SIG_SETMASK, NULL, &at_start.blocked);
	for (int resource = 0; resource < RLIM_NLIMITS; resource++)
		getrlimit(resource, &at_start.limits[resource]);
	at_start.is_known = true;
}

void inheritance_raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur == limit.rlim_max)
		return;
	descriptor_limit = limit.rlim_cur;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

void inheritance_restore(void)
{
	struct rlimit limit;

	if (descriptor_limit && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
	    limit.rlim_cur == limit.rlim_max)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ descriptor_limit, limit.rlim_max });
	if (!at_start.is_known)
		return;
	for (int resource = 0; resource < RLIM_NLIMITS; resource++)
		setrlimit(resource, &at_start.limits[resource]);
	for (int number = 1; number < NSIG; number++)
		signal(number, sigismember(&at_start.ignored, number) == 1 ? SIG_IGN : SIG_DFL);
	sigprocmask(SIG_SETMASK, &at_start.blocked, NULL);
}
