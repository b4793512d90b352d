/*
 * Writes a recording of a made-up service at 999 Hz, far faster than it could be recorded:
 *
 *   make_recording OUT SECONDS THREADS STACKS BUSY_PERCENT BURST_START_MS
 *
 * It starts at 2026-03-01T12:00:00Z. For 200 ms from the burst's start, the first thread is in
 * rebuild_index all the time.
 */
#include <stdio.h>

#include "base/clock.h"
#include "store/recording_writer.h"
#include "symbol/finding.h"

#define START_TIME (1000 * NS_PER_SECOND)
#define START_DATE (1772366400 * NS_PER_SECOND)
#define PERIOD (NS_PER_SECOND / 999)
#define BURST_TIME (200 * NS_PER_MS)
#define DEPTH 20

struct plan {
	uint64_t seconds, thread_count, stack_count, busy_percent, burst_start;
};

static uint32_t add_call(struct catalog *catalog, uint32_t caller, const char *library,
			 const char *name)
{
	const struct module module = { catalog_add_string(catalog, library), MODULE_UNKNOWN };
	const struct location place = { catalog_add_string(catalog, name),
					catalog_add_module(catalog, &module) };
	const uint32_t location = catalog_add_location(catalog, &place);

	finding_offer_symbol(catalog, location, name, 0);
	return catalog_add_frame(catalog, caller, location, SOURCE_CFI);
}

/* Its number's digits choose the calls, so that stacks part gradually on the way to the leaf. */
static uint32_t add_stack(struct catalog *catalog, uint32_t root, uint64_t number)
{
	uint32_t stack = root;

	for (int depth = 0; depth < DEPTH; depth++, number /= 3) {
		char name[32];

		snprintf(name, sizeof(name), "step_%d_%d", depth, (int)(number % 3));
		stack = add_call(catalog, stack, depth < DEPTH - 2 ? "service" : "libwork.so",
				 name);
	}
	return stack;
}

static int write_samples(struct recording_writer *writer, struct catalog *catalog, struct run *run,
			 const struct plan *plan, struct error *err)
{
	const uint32_t name = catalog_add_string(catalog, "service");
	const struct event_type clock = { catalog_add_string(catalog, "cpu-clock"),
					  UNIT_NANOSECONDS };
	const uint32_t root = add_call(catalog, 0, "service", "main");
	const uint32_t burst = add_call(catalog, root, "service", "rebuild_index");
	AUTO_FREE uint32_t *stacks = calloc(plan->stack_count, sizeof(*stacks));
	struct sample sample = { .period = PERIOD,
				 .event_type = catalog_add_event_type(catalog, &clock) };

	if (!stacks)
		return error_no_memory(err);
	for (uint64_t i = 0; i < plan->stack_count; i++)
		stacks[i] = add_stack(catalog, root, i);
	for (uint64_t time = 0; time < plan->seconds * NS_PER_SECOND; time += PERIOD) {
		run->end_time = sample.time = START_TIME + time;
		for (uint32_t i = 0; i < plan->thread_count; i++) {
			const bool bursts = !i && time - plan->burst_start < BURST_TIME;

			sample.thread = catalog_add_thread(
				catalog, &(struct thread){ 100, 100 + i, name, name });
			sample.stack = bursts ? burst : stacks[random() % plan->stack_count];
			if ((bursts || (uint64_t)random() % 100 < plan->busy_percent) &&
			    recording_writer_add(writer, &sample, err))
				return err->code;
		}
	}
	return recording_writer_finish(writer, err);
}

static int make_recording(const char *path, struct catalog *catalog, const struct plan *plan,
			  struct error *err)
{
	struct run run = { "service", .start_time = START_TIME, .start_epoch_time = START_DATE };
	AUTO(output_file_release) struct output_file *file = NULL;
	AUTO(recording_writer_release) struct recording_writer *writer = NULL;

	if (output_file_open(path, OUTPUT_RECORDING, &file, err) ||
	    recording_writer_open(file, catalog, &run, &writer, err) ||
	    write_samples(writer, catalog, &run, plan, err))
		return err->code;
	return output_file_finish(file, err);
}

static uint64_t number(const char *text)
{
	return strtoull(text, NULL, 10);
}

int main(int argc, char **argv)
{
	struct catalog *catalog = catalog_new();
	struct error err = { .message = "wrong arguments" };
	const bool failed =
		argc != 7 || !catalog ||
		make_recording(argv[1], catalog,
			       &(struct plan){ number(argv[2]), number(argv[3]), number(argv[4]),
					       number(argv[5]), number(argv[6]) * NS_PER_MS },
			       &err);

	if (failed)
		fprintf(stderr, "make_recording: %s\n", err.message);
	catalog_free(catalog);
	return failed;
}
