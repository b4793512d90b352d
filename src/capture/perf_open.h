/* perf_event_open, and what its failures mean. */
#pragma once

#include <linux/perf_event.h>

#include "process/procfs.h"

#define ANY_TASK (-1)
#define ANY_CPU (-1)
#define THIS_TASK 0

/* User calls only, in call-stack mode: the same filter as perf's, so that the two can share. */
#define LBR_CALL_STACK                                                                           \
	(PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_NO_FLAGS | \
	 PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_HW_INDEX)

/* Every taken user branch. The kernel decodes each one anyway, so its type comes free. */
#define LBR_ALL_BRANCHES \
	(PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_TYPE_SAVE)

/* Returns the descriptor, or a negative errno. The event gets the clock of clock_now. */
int perf_open(const struct perf_event_attr *attr, int task, int cpu);

/* Describes a failure to open the event called `name`, with its remedy. */
int perf_open_error(struct error *err, int code, const char *name);

/* A pinned event that the PMU has no room for stops for good, and reads as empty. */
bool perf_event_is_starved(int fd);

/* How many records its ring had no room for, if it was opened with PERF_FORMAT_LOST. */
uint64_t perf_event_losses(int fd);

/* A number under /proc/sys/kernel, or `fallback`. */
long kernel_setting(const char *name, long fallback);

/* The highest frequency that the kernel allows now. perf_open lowers a higher one to it. */
uint64_t perf_rate_limit(void);

/* Parses a list such as "0-3,8". Returns 0, -EINVAL or -ENOMEM. */
int cpu_list_parse(const char *text, id_list *cpus);
int cpu_list_online(id_list *cpus, struct error *err);
