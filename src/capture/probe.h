/* What a --probe argument names. */
#pragma once

#include <limits.h>

#include "bpf/calls/abi.h"
#include "process/procfs.h"

enum probe_kind {
	PROBE_USER, /* a uprobe or a USDT marker */
	PROBE_SYSCALL,
	PROBE_TRACEPOINT,
	PROBE_KERNEL,
};

/* What a sample of a probe weighs. */
enum probe_measure {
	MEASURE_HITS,
	MEASURE_TIME,
	MEASURE_TIME_AND_VALUES, /* which can take dearer probes */
	MEASURE_BYTES,
};

struct probe_site {
	uint64_t file_offset;
	uint64_t semaphore_offset; /* in the file too; 0 if the marker has none */
	const char *path;
	union site_role role; /* without its event */
};

struct probe {
	enum probe_kind kind;
	const char *text;
	uint32_t syscall_number;
	const char *tracepoint; /* its name without its group */
	const char *kernel_function;
	enum probe_measure measure;
	char *path;
	ARRAY(char *) other_paths; /* of the libraries in which a timed function ends */
	ARRAY(struct probe_site) sites;
};

/* The text must outlive the probe. A binary's bare name is sought in the `pids` first. */
int probe_init(struct probe *probe, const char *text, enum probe_measure measure,
	       const id_list *pids, struct error *err);
void probe_deinit(struct probe *probe);

/* Describes the kernel's refusal of a tracepoint. */
int probe_unknown_tracepoint(const struct probe *probe, struct error *err);
