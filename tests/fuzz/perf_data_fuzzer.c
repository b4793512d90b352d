#include "base/hash.h"
#include "store/perf_reader.h"
#include "tests/fuzz/fuzzer.h"

/* Reads all that the event points to. */
static int inspect_event(void *context, const struct event *event, struct error *err)
{
	const struct catalog *catalog = context;
	const struct raw_sample *sample = &event->sample;

	(void)err;
	if (event->kind == EVENT_COMM || event->kind == EVENT_EXEC)
		require(strlen(event->comm) < UINT16_MAX);
	if (event->kind == EVENT_MAPPING)
		require(strlen(event->mapping.path) < UINT16_MAX &&
			event->mapping.start <= event->mapping.end &&
			event->mapping.build_id.size <= BUILD_ID_MAX);
	if (event->kind != EVENT_SAMPLE)
		return 0;
	require(sample->event_type && sample->event_type < catalog->event_types.count);
	require(sample->form != USER_STACK_COPIED || (sample->registers && sample->memory));
	hash_bytes(sample->kernel.items, sample->kernel.count * sizeof(uint64_t));
	hash_bytes(sample->chain.items, sample->chain.count * sizeof(uint64_t));
	hash_bytes(sample->branches, sample->branch_count * sizeof(struct branch));
	hash_bytes(sample->memory, sample->memory_size);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct catalog *catalog = catalog_new();
	struct perf_reader *reader = NULL;
	struct run run = { 0 };
	struct input input;
	struct error err;

	open_bytes(&input, data, size);
	if (perf_data_is_ahead(&input) &&
	    perf_reader_open(&input, catalog, &run, &reader, &err) == 0)
		while (perf_reader_read(reader, &(struct event_sink){ inspect_event, catalog },
					&err) > 0)
			require(perf_reader_kernel(reader)->build_id.size <= BUILD_ID_MAX);
	perf_reader_free(reader);
	input_close(&input);
	catalog_free(catalog);
	return 0;
}
