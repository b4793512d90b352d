#include "bench/load.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <x86intrin.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "bench/load_code.h"

static const struct load loads[] = {
	{ "shallow", WORK_SPIN, 6, 1 },		 { "medium", WORK_SPIN, 30, 1 },
	{ "deep", WORK_SPIN, 200, 1 },		 { "changing", WORK_SPIN, 30, 256 },
	{ "unique", WORK_SPIN, 30, UINT64_MAX }, { "calls", WORK_CALL, 30, 1 },
	{ "switches", WORK_SWITCH, 30, 1 },
};

bool load_find(const char *name, struct load *load)
{
	for (size_t i = 0; i < COUNT_OF(loads); i++) {
		if (!text_starts_with(name, loads[i].name))
			continue;

		const char *suffix = name + strlen(loads[i].name);

		*load = loads[i];
		load->name = name;
		load->has_frame_pointers = strcmp(suffix, "-fp") == 0;
		return load->has_frame_pointers || !*suffix;
	}
	return false;
}

/* CPUs may differ in speed, and on a single one every handover is a context switch. */
static void move_to_last_cpu(void)
{
	cpu_set_t cpus;

	if (sched_getaffinity(0, sizeof(cpus), &cpus) < 0)
		return;
	for (int cpu = 0; CPU_COUNT(&cpus) > 1; cpu++)
		CPU_CLR(cpu, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

static void echo(int from, int to, uint64_t count)
{
	for (char byte; count && read(from, &byte, 1) == 1 && write(to, &byte, 1) == 1;)
		count--;
}

static void close_pipe(int (*ends)[2])
{
	scope_close(&(*ends)[0]);
	scope_close(&(*ends)[1]);
}

int load_run(const struct load *load, uint64_t steps, uint64_t *stall, struct error *err)
{
	AUTO(close_pipe) int there[2] = { -1, -1 };
	AUTO(close_pipe) int back[2] = { -1, -1 };
	pthread_t thread;

	if (pipe(there) < 0 || pipe(back) < 0)
		return error_system(err, -errno, "cannot make a pipe");
	move_to_last_cpu();

	const uint64_t start = clock_now(), start_tick = __rdtsc();
	struct load_state state = { load, steps, there[1], back[0] };
	/* In a thread of its own, its stack holds no frame that was built with other flags. */
	const int failure = pthread_create(&thread, NULL,
					   load->has_frame_pointers ? load_with_frame_pointers
								    : load_without_frame_pointers,
					   &state);

	if (failure)
		return error_system(err, -failure, "cannot start a thread");
	if (load->work == WORK_SWITCH)
		echo(there[0], back[1], steps);
	pthread_join(thread, NULL);

	const double tick = (double)(clock_now() - start) / (double)(__rdtsc() - start_tick);

	*stall = (uint64_t)((double)state.stalled_ticks * tick);
	return 0;
}
