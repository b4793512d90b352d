/* Shared by the set-up of a capture and its reading. Private to src/capture. */
#pragma once

#include "capture/bpf_decoder.h"
#include "capture/capture.h"
#include "capture/event_set.h"

#define RECENT_FORKS 16

struct capture {
	const struct capture_options *options;
	struct run *run;
	struct targets targets;
	struct plan plan;
	ARRAY(struct probe) probes;
	struct programs *programs; /* NULL without BPF */
	struct rule_loader loader;
	struct runtime_loader runtimes;
	struct rings *rings;
	struct event_set events;
	int bpf_group;
	ARRAY(uint32_t) event_types; /* in the catalog, by the index that records carry */

	ARRAY(struct bpf_decoder) decoders; /* by CPU */
	bool awaits_exec; /* until then, the command's process is a copy of ours */
	bool has_warned_of_filter, has_warned_of_cpus, has_warned_of_children, has_warned_of_setuid;
	uint32_t check_count;
	uint32_t recent_exits[RECENT_FORKS]; /* pids */
	uint64_t next_check;
	uint64_t last_described_start; /* of the deferred sleeps */
	struct counters counted;
	uint64_t counted_unqueued;
	uint64_t forgotten_blocks; /* those of ended processes */
	uint64_t blocks_after_search;
	bool has_new_exits;
	struct {
		uint32_t tid;
		uint64_t time;
	} recent_forks[RECENT_FORKS];
};

/*
 * Whether uprobes go into each target process, rather than into every process. Probes on malloc
 * would slow the whole machine.
 */
static inline bool probes_each_process(const struct capture *capture)
{
	bool has_uprobes = false;

	array_for_each(probe, &capture->probes)
		has_uprobes |= probe->kind == PROBE_USER;
	return has_uprobes && capture->targets.kind == TARGET_PIDS &&
	       (!capture->targets.command.pid || capture->options->memory);
}
