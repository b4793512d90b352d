#include "capture/programs_calls.h"

#include <signal.h>

#include <bpf/bpf.h>

#include "base/scope.h"
#include "capture/kernel_version.h"
#include "capture/programs_state.h"
#include "capture/uprobe_batch.h"

struct bpf_program *programs_of_probe(const struct programs *programs, const struct probe *probe)
{
	const __auto_type all = &programs->skeleton->progs;
	const bool counts_hits = probe->measure == MEASURE_HITS;

	if (probe->measure == MEASURE_BYTES)
		return all->on_uprobe_memory;
	if (probe->kind == PROBE_KERNEL)
		return counts_hits ? all->on_kprobe : all->on_kprobe_timed;
	if (probe->kind == PROBE_SYSCALL)
		return counts_hits ? all->on_syscall : all->on_sysret_timed;
	return counts_hits ? all->on_uprobe : all->on_uprobe_timed;
}

struct bpf_program *programs_choose_for_probe(struct programs *programs, const struct probe *probe)
{
	const __auto_type all = &programs->skeleton->progs;

	if (probe->measure == MEASURE_BYTES) {
		bpf_program__set_autoload(all->release_mapping, true);
		bpf_program__set_autoload(all->on_sysret_memory, true);
	} else if (probe->measure != MEASURE_HITS && probe->kind == PROBE_SYSCALL) {
		bpf_program__set_autoload(all->open_syscall, true);
	}
	return programs_of_probe(programs, probe);
}

static enum probe_measure measure_of(const struct programs *programs)
{
	return programs->options.probe_count ? programs->options.probes[0].measure : MEASURE_HITS;
}

void programs_prepare_calls(struct programs *programs)
{
	const __auto_type maps = &programs->skeleton->maps;

	bpf_map__set_autocreate(maps->open_calls, measure_of(programs) != MEASURE_HITS);
	bpf_map__set_autocreate(maps->call_counts, measure_of(programs) != MEASURE_HITS);
	bpf_map__set_autocreate(maps->live_blocks, measure_of(programs) == MEASURE_BYTES);
	bpf_map__set_autocreate(maps->byte_rulers, measure_of(programs) == MEASURE_BYTES);
	programs->batches_uprobes =
		measure_of(programs) != MEASURE_HITS && kernel_version_has_uprobe_batches();
	if (!programs->batches_uprobes)
		return;
	bpf_program__set_expected_attach_type(programs->skeleton->progs.on_uprobe_timed,
					      UPROBE_BATCH_ATTACH_TYPE);
	bpf_program__set_expected_attach_type(programs->skeleton->progs.on_uprobe_memory,
					      UPROBE_BATCH_ATTACH_TYPE);
}

struct call_counters programs_call_counters(const struct programs *programs)
{
	struct call_counters sum = { 0 };

	if (measure_of(programs) == MEASURE_HITS)
		return sum;

	const int cpu_count = libbpf_num_possible_cpus();
	AUTO_FREE struct call_counters *by_cpu = calloc(cpu_count, sizeof(*by_cpu));

	if (!by_cpu || bpf_map_lookup_elem(bpf_map__fd(programs->skeleton->maps.call_counts),
					   &(uint32_t){ 0 }, by_cpu) < 0)
		return sum;
	for (const struct call_counters *own = by_cpu; own < by_cpu + cpu_count; own++) {
		sum.entered += own->entered;
		sum.returned += own->returned;
		sum.frees += own->frees;
		sum.traps += own->traps;
		sum.tracked += own->tracked;
		sum.released += own->released;
		sum.untracked += own->untracked;
		if (own->shortest)
			sum.shortest = MIN(sum.shortest ?: UINT64_MAX, own->shortest);
	}
	return sum;
}

uint64_t programs_forget_dead_blocks(const struct programs *programs)
{
	const int fd = bpf_map__fd(programs->skeleton->maps.live_blocks);
	struct block_key next;
	uint64_t forgotten = 0;
	bool has_next = bpf_map_get_next_key(fd, NULL, &next) == 0;

	/* A search that stands on a key as the target frees it starts again, so limit it. */
	for (uint32_t i = 0; has_next && i < MAX_LIVE_BLOCKS; i++) {
		const struct block_key key = next;

		has_next = bpf_map_get_next_key(fd, &key, &next) == 0;
		if (kill((pid_t)key.pid, 0) != 0 && errno == ESRCH)
			forgotten += bpf_map_delete_elem(fd, &key) == 0;
	}
	return forgotten;
}

void programs_note_live_blocks(const struct programs *programs, uint64_t count)
{
	programs->skeleton->bss->least_doublings = MIN(count / BLOCKS_PER_DOUBLING, MAX_DOUBLINGS);
}
