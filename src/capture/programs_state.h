/* What loading and attaching the BPF programs share. Private to those two files. */
#pragma once

#include <bpf/libbpf.h>

#include "capture/programs.h"

/* After bpf/abi.h, whose types it uses. */
#include <profiler.skel.h>

struct attachment {
	struct bpf_link *link;
	int pid; /* of a uprobe in one process; else 0 */
};

struct programs {
	struct programs_options options;
	struct profiler *skeleton;
	struct ring_buffer *doorbell;
	struct bpf_link *sleepers;
	ARRAY(struct attachment) attachments;
};

static inline struct bpf_program *tracepoint_program(const struct programs *programs,
						     unsigned index)
{
	char name[32];

	snprintf(name, sizeof(name), "on_tracepoint_%u", index);
	return bpf_object__find_program_by_name(programs->skeleton->obj, name);
}

static inline bool programs_have_uprobes(const struct programs *programs)
{
	for (size_t i = 0; i < programs->options.probe_count; i++)
		if (programs->options.probes[i].kind == PROBE_USER)
			return true;
	return false;
}

/* Says why loading failed with this negative errno. */
int programs_load_error(struct error *err, int code);
