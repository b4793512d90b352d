#include "capture/perf_open.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/log.h"

#define MAX_CPU 65535

/* Gives up one thing that not every kernel or PMU has. False if nothing is left to give up. */
static bool ask_for_less(struct perf_event_attr *attr, int refusal)
{
	const bool may_mind_guests = refusal == EINVAL || refusal == EOPNOTSUPP || refusal == EBUSY;

	if (refusal == EINVAL && attr->freq && attr->sample_freq > perf_rate_limit())
		attr->sample_freq = perf_rate_limit();
	else if (refusal == EINVAL && attr->read_format)
		attr->read_format = 0; /* an event's own losses came with Linux 6.0 */
	else if (refusal == EINVAL && attr->build_id)
		attr->build_id = 0; /* and build ids in mappings with 5.12 */
	else if (may_mind_guests && attr->type != PERF_TYPE_SOFTWARE && !attr->exclude_guest)
		attr->exclude_guest = 1; /* a PMU that is lent to a VM cannot count there */
	else
		return false;
	return true;
}

int perf_open(const struct perf_event_attr *attr, int task, int cpu)
{
	struct perf_event_attr whole = *attr;
	int fd;

	/* The smallest that holds what is asked: Linux 5.10 has no sig_data. */
	whole.size = attr->sig_data ? PERF_ATTR_SIZE_VER7 : PERF_ATTR_SIZE_VER6;
	whole.use_clockid = 1;
	whole.clockid = CLOCK_MONOTONIC;
	do
		fd = (int)syscall(SYS_perf_event_open, &whole, task, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	while (fd < 0 && ask_for_less(&whole, errno));
	return fd < 0 ? -errno : fd;
}

long kernel_setting(const char *name, long fallback)
{
	char path[128], line[32];

	snprintf(path, sizeof(path), "/proc/sys/kernel/%s", name);
	return read_first_line(path, line, sizeof(line)) ? strtol(line, NULL, 10) : fallback;
}

uint64_t perf_rate_limit(void)
{
	return kernel_setting("perf_event_max_sample_rate", 0) ?: INT32_MAX;
}

static int denied(struct error *err, int code, const char *name)
{
	const long level = kernel_setting("perf_event_paranoid", 2);

	if (level > 2)
		return error_set(
			err, code,
			"may not open %s: kernel.perf_event_paranoid is %ld, which forbids every event without CAP_SYS_ADMIN; run as root, or `sysctl kernel.perf_event_paranoid=2`",
			name, level);
	return error_set(
		err, code,
		"may not open %s for this target (kernel.perf_event_paranoid is %ld); run as root, or add CAP_PERFMON",
		name, level);
}

int perf_open_error(struct error *err, int code, const char *name)
{
	struct rlimit limit = { 0 };

	switch (-code) {
	case EACCES:
	case EPERM:
		return denied(err, code, name);
	case EMFILE:
	case ENFILE:
		getrlimit(RLIMIT_NOFILE, &limit);
		return error_set(
			err, code,
			"too few file descriptors to open %s: the limit is %lu; raise it with `ulimit -n`",
			name, (unsigned long)limit.rlim_cur);
	case ENOENT:
	case EOPNOTSUPP:
		return error_set(
			err, code,
			"this machine cannot sample %s, as is usual in a VM without a PMU; try -e cpu-clock",
			name);
	default:
		return error_system(err, code, "cannot open %s", name);
	}
}

struct reading {
	uint64_t count, lost;
};

bool perf_event_is_starved(int fd)
{
	return read(fd, &(struct reading){ 0 }, sizeof(struct reading)) == 0;
}

uint64_t perf_event_losses(int fd)
{
	struct reading reading;

	return read(fd, &reading, sizeof(reading)) == sizeof(reading) ? reading.lost : 0;
}

int cpu_list_parse(const char *text, id_list *cpus)
{
	for (char *end;; text = end + 1) {
		if (!isdigit((unsigned char)*text))
			return -EINVAL;

		const unsigned long first = strtoul(text, &end, 10);
		const unsigned long last = *end == '-' && isdigit((unsigned char)end[1])
						   ? strtoul(end + 1, &end, 10)
						   : first;

		if (first > last || last > MAX_CPU || (*end && *end != ','))
			return -EINVAL;
		for (uint32_t cpu = first; cpu <= last; cpu++)
			if (!id_list_has(cpus, cpu) && !array_push(cpus, cpu))
				return -ENOMEM;
		if (!*end)
			return 0;
	}
}

/* A CPU too many does no harm: one that is offline refuses its events, and is passed over. */
static int list_configured_cpus(id_list *cpus, const char *unread_path)
{
	static bool has_warned;
	const long count = sysconf(_SC_NPROCESSORS_CONF);

	if (!has_warned)
		log_notice("%s lists no CPUs: trying CPUs 0 to %ld", unread_path, count - 1);
	has_warned = true;
	cpus->count = 0;
	for (uint32_t cpu = 0; cpu < count; cpu++)
		if (!array_push(cpus, cpu))
			return -ENOMEM;
	return 0;
}

int cpu_list_online(id_list *cpus, struct error *err)
{
	static const char path[] = "/sys/devices/system/cpu/online";
	char line[4096];
	int result =
		read_first_line(path, line, sizeof(line)) ? cpu_list_parse(line, cpus) : -errno;

	if (result == -ENOENT || result == -EINVAL)
		result = list_configured_cpus(cpus, path);
	return result < 0 ? perf_open_error(err, result, path) : 0;
}
