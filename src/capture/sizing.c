#include "capture/sizing.h"

#include <sys/param.h>

#define KB 1024U
#define MB (1024 * KB)

/* A uprobe's program can be preempted by another thread's. */
#define WALKERS_FOR_PROBES 4
#define MAX_SPARE_WALKERS 64

/* The largest power of two that is no more than an equal share, within the bounds. */
static uint32_t share_of(uint32_t budget, uint32_t count, uint32_t least, uint32_t most)
{
	uint32_t share = least;

	while (share <= MIN(budget / MAX(count, 1), most) / 2)
		share *= 2;
	return share;
}

/* A small machine has few rings, and so can afford each to hold a burst of copied stacks. */
uint32_t sizing_sample_ring(uint32_t cpu_count, uint32_t wanted)
{
	if (wanted)
		return share_of(wanted, 1, 16 * KB, wanted);
	return MAX(share_of(8 * MB, cpu_count, 64 * KB, 4 * MB),
		   share_of(32 * MB, cpu_count, 64 * KB, 512 * KB));
}

uint32_t sizing_sideband_ring(uint32_t cpu_count)
{
	return share_of(8 * MB, cpu_count, 32 * KB, 256 * KB);
}

uint32_t sizing_spare_walkers(uint32_t cpu_count, uint32_t hook_kinds, bool has_probes)
{
	const uint32_t at_once = MAX(1, hook_kinds + (has_probes ? WALKERS_FOR_PROBES : 0));

	return MIN(cpu_count * (at_once - 1), MAX_SPARE_WALKERS);
}

uint32_t sizing_rules_per_walker(uint32_t walker_count)
{
	return share_of(192 * 1024, walker_count, 256, 2048);
}
