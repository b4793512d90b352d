#include "symbol/late_maps.h"

#include <sys/utsname.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/scope.h"
#include "binary/untrusted_file.h"
#include "process/procfs.h"
#include "symbol/finding.h"
#include "symbol/jit_process.h"

/* Generated code that had no name is a location of its own in each process. */
struct jit_sighting {
	uint32_t location, thread;
	uint64_t date; /* nanoseconds since 1970 */
};

DEFINE_RELEASE(jit_process)

void late_maps_deinit(struct late_maps *maps)
{
	array_deinit(&maps->sightings);
	array_deinit(&maps->seen_frames);
}

static bool is_unnamed_generated_code(const struct catalog *catalog, uint32_t location)
{
	const struct naming *naming = catalog_naming(catalog, location);

	return catalog_module(catalog, catalog_location(catalog, location)->module)->kind ==
		       MODULE_JIT &&
	       (!naming || naming->quality == NAMED_BY_ADDRESS);
}

bool late_maps_note(struct late_maps *maps, const struct catalog *catalog, const struct run *run,
		    const struct sample *sample)
{
	while (maps->seen_modules < catalog->modules.count)
		maps->has_generated_code |=
			catalog_module(catalog, maps->seen_modules++)->kind == MODULE_JIT;
	if (!maps->has_generated_code || !run->start_epoch_time)
		return true;
	if (!array_extend(&maps->seen_frames, catalog->frames.count))
		return false;
	for (uint32_t id = sample->stack; id && !maps->seen_frames.items[id];
	     id = catalog_frame(catalog, id)->caller) {
		const struct jit_sighting sighting = { catalog_frame(catalog, id)->location,
						       sample->thread,
						       run->start_epoch_time + sample->time -
							       run->start_time };

		maps->seen_frames.items[id] = true;
		if (is_unnamed_generated_code(catalog, sighting.location) &&
		    !array_push(&maps->sightings, sighting))
			return false;
	}
	return true;
}

static uint32_t pid_of(const struct catalog *catalog, const struct jit_sighting *sighting)
{
	return catalog_thread(catalog, sighting->thread)->pid;
}

static int compare_pids(const void *left, const void *right, void *catalog)
{
	return COMPARE(pid_of(catalog, left), pid_of(catalog, right));
}

/* If it has held the pid on this host since before the sample, no other process can have been
 * meant. */
static bool was_sampled(const struct jit_process *process, const char *host, const char *name,
			const struct catalog *catalog, const struct jit_sighting *sighting)
{
	const struct thread *thread = catalog_thread(catalog, sighting->thread);

	return process->start_date && process->start_date <= sighting->date &&
	       strcmp(catalog_string(catalog, thread->host), host) == 0 &&
	       strcmp(catalog_string(catalog, thread_process_name(thread)), name) == 0;
}

/* The sightings are all of one pid. */
static void name_in_process(struct catalog *catalog, const char *host,
			    const struct jit_sighting *sightings, size_t count)
{
	const uint32_t pid = pid_of(catalog, sightings);
	AUTO(jit_process_release)
	struct jit_process *process = jit_process_new(pid, true, OWN_ROOT);
	char comm[COMM_SIZE];
	bool has_named = false;

	catalog->out_of_memory |= !process;
	if (!process || !procfs_read_comm(pid, pid, comm))
		return;
	for (const struct jit_sighting *sighting = sightings; count--; sighting++) {
		const char *name;

		if (!is_unnamed_generated_code(catalog, sighting->location) ||
		    !was_sampled(process, host, comm, catalog, sighting))
			continue;
		if (!process->update_time)
			jit_process_update(process);

		const struct jit_function *function = jit_process_find(
			process, catalog_location(catalog, sighting->location)->address, UINT64_MAX,
			&name);

		if (function)
			finding_offer_symbol(catalog, sighting->location, name, function->start);
		has_named |= !!function;
	}
	catalog->out_of_memory |= process->map.code.out_of_memory;
	if (has_named)
		log_notice(
			"taking names from %s, which is newer than the recording: code that has been replaced since gets its successor's name",
			process->map.path);
}

void late_maps_offer_names(struct late_maps *maps, struct catalog *catalog)
{
	const struct jit_sighting *all = maps->sightings.items;
	const size_t count = maps->sightings.count;
	struct utsname system;

	if (!count || uname(&system) != 0)
		return;
	qsort_r(maps->sightings.items, count, sizeof(*all), compare_pids, catalog);
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count && pid_of(catalog, &all[end]) == pid_of(catalog, &all[start]))
			end++;
		name_in_process(catalog, system.nodename, &all[start], end - start);
	}
	maps->sightings.count = 0;
}
