/* What a --probe argument names. */
#pragma once

#include <limits.h>

#include "process/procfs.h"

enum probe_kind {
	PROBE_USER, /* a uprobe or a USDT marker */
	PROBE_SYSCALL,
	PROBE_TRACEPOINT,
};

struct probe_site {
	uint64_t file_offset;
	uint64_t semaphore_offset; /* in the file too; 0 if the marker has none */
};

struct probe {
	enum probe_kind kind;
	const char *text;
	uint32_t syscall_number;
	const char *tracepoint; /* its name without its group */
	char *path;
	ARRAY(struct probe_site) sites;
};

/* The text must outlive the probe. A binary's bare name is sought in the `pids` first. */
int probe_init(struct probe *probe, const char *text, const id_list *pids, struct error *err);
void probe_deinit(struct probe *probe);

/* Describes the kernel's refusal of a tracepoint. */
int probe_unknown_tracepoint(const struct probe *probe, struct error *err);
