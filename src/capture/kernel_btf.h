/* Questions that the running kernel's own type information answers. */
#pragma once

#include "base/near_match.h"

#include <stdbool.h>
#include <stdint.h>

struct btf;

/* For these, a NULL `btf` is a kernel that has none. */
struct btf *kernel_btf_new(void);
void kernel_btf_free(struct btf *btf);

/* The distance from a CPU's run queue to its cpu_hw_events, or 0. */
int64_t kernel_btf_lbr_state_offset(const struct btf *btf);

/* Whether a CPU-wide event's LBR is saved at each switch. Before Linux 6.15 it is wiped. */
bool kernel_btf_saves_cpu_wide_lbr(const struct btf *btf);

/* Whether it has the tracepoint sched_exit_tp, which a thread passes when it runs again. */
bool kernel_btf_traces_resuming(const struct btf *btf);

/* Offers the name of every tracepoint that is built into the kernel. */
void kernel_btf_offer_tracepoints(const struct btf *btf, struct near_match *match);
