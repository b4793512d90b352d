/*
 * Sets all the uprobes of a file at once. Taking a uprobe out takes the kernel a tenth of a second,
 * and so does taking out a whole batch. libbpf 1.1 does not know of them.
 */
#pragma once

#include "capture/probe.h"

/* BPF_TRACE_UPROBE_MULTI, which a batch's program, and those after it, must be loaded for. */
#define UPROBE_BATCH_ATTACH_TYPE 48

struct uprobe_batch {
	const struct probe_site *sites; /* all in one file */
	size_t count;
	uint16_t event;
	uint32_t pid; /* 0 for all processes */
};

/* Returns a descriptor, whose closing takes them out, or a negative errno. */
int uprobe_batch_attach(const struct uprobe_batch *batch, int program_fd);
