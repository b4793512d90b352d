/* How much memory each CPU gets. Each kind has a budget for all, so that large machines stay
 * affordable. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `wanted` is --buffer, or 0. */
uint32_t sizing_sample_ring(uint32_t cpu_count, uint32_t wanted);
uint32_t sizing_sideband_ring(uint32_t cpu_count);

/* `hook_kinds` counts those that can interrupt each other. */
uint32_t sizing_spare_walkers(uint32_t cpu_count, uint32_t hook_kinds, bool has_probes);
uint32_t sizing_rules_per_walker(uint32_t walker_count);
