/*
 * The perf events of a capture. Samplers interrupt the target. Keepers never do: they keep the LBR
 * on, and have the kernel save it for their thread. Sideband events report mappings and threads.
 */
#pragma once

#include "capture/plan.h"
#include "capture/programs.h"
#include "capture/rings.h"
#include "capture/targets.h"

#define SIDEBAND_GROUP 0

typedef ARRAY(int) fd_list;

/* Set the first members and zero the rest. */
struct event_set {
	const struct plan *plan;
	const struct targets *targets;
	const struct programs
		*programs; /* NULL without BPF: then samples come through perf's rings */
	struct rings *rings;
	uint32_t ring_size;
	bool saves_cpu_wide_lbr, traces_switches;

	/* By ring group: the sideband's, then without BPF one for each event. */
	struct perf_layout *layouts;
	size_t layout_count;
	fd_list sideband, keepers, samplers;
	bool samples_cpu_wide, hears_cpu_wide;
	bool has_yielded_lbr;
};

/* Call it before adding other groups to the rings. A command's events start at its exec. */
int event_set_open(struct event_set *set, struct error *err);
void event_set_close(struct event_set *set);

void event_set_stop_sampling(struct event_set *set);

/* A ring tells of its losses only in front of the next record, and the last ones have none. */
void event_set_settle_losses(const struct event_set *set, uint64_t losses[LOSS_KIND_COUNT]);

/*
 * An event of one thread starts with a full period, so it never samples a thread that lives for
 * less. This trades them for events of whole CPUs, and BPF picks out the targets.
 */
int event_set_sample_cpu_wide(struct event_set *set, struct error *err);

/* If another user has taken the LBR or the counters, says so and samples on without them. */
int event_set_check_rivals(struct event_set *set, struct error *err);
