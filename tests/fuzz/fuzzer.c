#include "tests/fuzz/fuzzer.h"

#include <sys/mman.h>

#include "base/log.h"
#include "base/scope.h"

/* Enough to meet every kind of frame, without taking quadratic time over a deep stack. */
#define FRAMES_INSPECTED 64

void require(bool promise)
{
	if (!promise)
		abort();
}

static void ignore_line(void *context, const char *line)
{
	(void)context;
	require(!strchr(line, '\n'));
}

void open_bytes(struct input *input, const void *bytes, size_t size)
{
	AUTO_CLOSE const int fd = memfd_create("input", MFD_CLOEXEC);
	static char path[32];
	struct error err;

	log_redirect(ignore_line, NULL);
	require(write(fd, bytes, size) == (ssize_t)size);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	require(input_open(input, path, &err) == 0);
}

static void inspect_location(const struct catalog *catalog, uint32_t id)
{
	require(id < catalog->locations.count);
	require(catalog_module_name(catalog, catalog_location(catalog, id)->module));

	const struct naming *naming = catalog_naming(catalog, id);

	require(!naming || (naming->line_count && naming->location == id));
	for (uint32_t i = 0; naming && i < naming->line_count; i++) {
		const struct source_line *line = &catalog->lines.items[naming->first_line + i];

		require(line->function && line->function < catalog->functions.count);
		require(catalog_string(catalog, catalog_function(catalog, line->function)->name));
		require(catalog_string(catalog, line->file));
	}
}

static void inspect_stack(const struct catalog *catalog, uint32_t id)
{
	require(id < catalog->frames.count);
	for (int i = 0; id && i < FRAMES_INSPECTED; i++) {
		const struct frame *frame = catalog_frame(catalog, id);

		require(frame->caller < id && frame->source < SOURCE_COUNT &&
			frame->reason < REASON_COUNT);
		require(frame_source_is_mark(frame->source) == !frame->location);
		inspect_location(catalog, frame->location);
		id = frame->caller;
	}
}

int inspect_sample(void *context, const struct sample *sample, struct error *err)
{
	const struct catalog *catalog = context;

	(void)err;
	require(sample->thread < catalog->threads.count && sample->waker < catalog->threads.count);
	require(sample->event_type < catalog->event_types.count &&
		sample->state <= STATE_PREEMPTED);
	require(catalog_event_type(catalog, sample->event_type)->unit <= UNIT_HITS);
	require(catalog_string(catalog, catalog_thread(catalog, sample->thread)->comm));
	inspect_location(catalog, sample->precise_location);
	inspect_stack(catalog, sample->stack);
	inspect_stack(catalog, sample->waker_stack);
	for (int method = 0; method < LONE_METHOD_COUNT; method++)
		inspect_stack(catalog, sample->lone_stacks[method]);
	return 0;
}
