/*
 * Preloaded, it makes this kernel answer as another would.
 *   ODD_RELEASE, ODD_VERSION   what uname says
 *   ODD_KERNEL=old             refuses the attributes that Linux 5.10 lacks
 *   ODD_KERNEL=no-guests       refuses hardware events that would count in a guest
 *   ODD_KERNEL=no-lbr-memory   gives the LBR to a trial on this thread, but to no target
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

static bool is_kernel(const char *kind)
{
	return strcmp(getenv("ODD_KERNEL") ?: "", kind) == 0;
}

static int refusal(const struct perf_event_attr *attr, int task)
{
	if (is_kernel("old") && attr->size > PERF_ATTR_SIZE_VER6)
		return E2BIG;
	if (is_kernel("old") && (attr->build_id || attr->read_format > 15))
		return EINVAL;
	if (is_kernel("no-guests") && attr->type != PERF_TYPE_SOFTWARE && !attr->exclude_guest)
		return EOPNOTSUPP;
	return is_kernel("no-lbr-memory") && attr->branch_sample_type && task ? ENOMEM : 0;
}

long syscall(long number, ...)
{
	long (*const real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	long words[6];
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);

	int code = number == SYS_perf_event_open ? refusal((void *)words[0], (int)words[1]) : 0;

	if (number == SYS_bpf && is_kernel("old"))
		code = EINVAL;
	if (!code)
		return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
	errno = code;
	return -1;
}

int uname(struct utsname *system)
{
	const int result = (int)syscall(SYS_uname, system);
	const char *release = getenv("ODD_RELEASE"), *version = getenv("ODD_VERSION");

	if (release)
		snprintf(system->release, sizeof(system->release), "%s", release);
	if (version)
		snprintf(system->version, sizeof(system->version), "%s", version);
	return result;
}
