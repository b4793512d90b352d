/* What loading and attaching the BPF programs share. Private to those two files. */
#pragma once

#include <unistd.h>

#include <bpf/libbpf.h>

#include "capture/programs.h"

/* After bpf/abi.h, whose types it uses. */
#include <profiler.skel.h>

struct attachment {
	struct bpf_link *link; /* NULL for a batch of uprobes */
	int pid;	       /* of a uprobe in one process; else 0 */
	int batch_fd;
};

static inline void attachment_deinit(const struct attachment *attachment)
{
	if (attachment->link)
		bpf_link__destroy(attachment->link);
	else
		close(attachment->batch_fd);
}

struct programs {
	struct programs_options options;
	struct profiler *skeleton;
	struct ring_buffer *doorbell;
	struct bpf_link *sleepers;
	ARRAY(struct attachment) attachments;
	bool batches_uprobes;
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
