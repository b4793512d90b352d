/* Reads files one after another, and merges what they say of their runs. */
#include <sys/stat.h>

#include "session/file_source.h"
#include "symbol/late_maps.h"

/* The first file to show a mode or a unit, which the later ones must match. */
struct precedent {
	const char *name;
	unsigned value;
};

struct file_session {
	struct session *session;
	const char *const *paths;
	size_t count, next;
	struct precedent mode, units;
	uint64_t sample_total;
	bool wants_lone_stacks;
	struct late_maps late_maps;

	/* Of the file being read. */
	struct file_source source;
	const struct sample_sink *sink;
	unsigned source_units; /* a bit for each that its samples have */
	uint64_t merged_losses[LOSS_KIND_COUNT];
};

static const char *describe_mode(unsigned mode)
{
	static const char *const texts[] = { [MODE_ON_CPU] = "samples on the CPU",
					     [MODE_OFF_CPU] = "time off the CPU (--off-cpu)",
					     [MODE_WALL] = "wall-clock time (--wall)" };

	return texts[mode];
}

static const char *describe_units(unsigned units)
{
	static const char *const texts[] = { [UNIT_EVENTS] = "counts of events",
					     [UNIT_NANOSECONDS] = "nanoseconds",
					     [UNIT_HITS] = "hits or folded weights",
					     [UNIT_CALL_TIME] = "timed calls (--timed)",
					     [UNIT_LOCK_TIME] = "waits for locks (--locks)",
					     [UNIT_IDLE_TIME] = "other waits (--locks)",
					     [UNIT_BYTES] = "allocations (--memory)",
					     [UNIT_FREED_BYTES] = "frees (--memory)" };

	return texts[__builtin_ctz(units)];
}

static int refuse_to_merge(const char *first, const char *first_unit, const char *second,
			   const char *second_unit, struct error *err)
{
	return error_set(
		err, -EINVAL,
		"cannot merge different units: %s holds %s, but %s holds %s; read them one at a time",
		first, first_unit, second, second_unit);
}

static int check_mode(struct file_session *files, struct error *err)
{
	const struct precedent own = { files->source.input.name, files->source.run.mode };

	if (!files->mode.name)
		files->mode = own;
	if (files->mode.value == own.value)
		return 0;
	return refuse_to_merge(files->mode.name, describe_mode(files->mode.value), own.name,
			       describe_mode(own.value), err);
}

/* A file may hold several events, so it is enough that it shares one unit with those before it. */
static int check_units(struct file_session *files, struct error *err)
{
	const struct precedent own = { files->source.input.name, files->source_units };

	if (!files->units.value)
		files->units = own;
	if (own.value && !(own.value & files->units.value))
		return refuse_to_merge(files->units.name, describe_units(files->units.value),
				       own.name, describe_units(own.value), err);
	files->units.value |= own.value;
	return 0;
}

/*
 * Each boot of each host has its own clock. So times move to the session's clock by way of the
 * date, and a file that has no date starts when the session does.
 */
static uint64_t clock_offset(const struct run *merged, const struct run *run)
{
	const uint64_t delay = run->start_epoch_time && merged->start_epoch_time
				       ? run->start_epoch_time - merged->start_epoch_time
				       : 0;

	return merged->start_time + delay - run->start_time;
}

static void merge_text(char *merged, size_t size, const char *text)
{
	if (!merged[0])
		snprintf(merged, size, "%s", text);
	else if (text[0] && strcmp(merged, text) != 0)
		snprintf(merged, size, "(several)");
}

static void merge_start(struct run *merged, const struct run *run)
{
	const bool is_earliest =
		run->start_epoch_time &&
		(!merged->start_epoch_time || run->start_epoch_time < merged->start_epoch_time);

	if (!is_earliest && (merged->start_time || merged->start_epoch_time))
		return;
	merged->start_time = run->start_time;
	merged->start_epoch_time = run->start_epoch_time;
}

/* `may_move_start` is false once samples have been placed on the session's clock. */
static void merge_run(struct file_session *files, bool may_move_start)
{
	struct run *merged = &files->session->run;
	const struct run *run = &files->source.run;

	merge_text(merged->command, sizeof(merged->command), run->command);
	merge_text(merged->host, sizeof(merged->host), run->host);
	merge_text(merged->kernel, sizeof(merged->kernel), run->kernel);
	merge_text(merged->cpu_model, sizeof(merged->cpu_model), run->cpu_model);
	merged->mode = run->mode;
	merged->sources |= run->sources;
	merged->lbr_depth = MAX(merged->lbr_depth, run->lbr_depth);
	merged->has_lone_stacks |= run->has_lone_stacks;
	if (may_move_start)
		merge_start(merged, run);
}

static void merge_progress(struct file_session *files)
{
	struct run *merged = &files->session->run;
	const struct run *run = &files->source.run;

	merge_run(files, !files->sample_total);
	merged->end_time = MAX(merged->end_time, merged->start_time);
	if (run->end_time > run->start_time)
		merged->end_time = MAX(merged->end_time, run->end_time + clock_offset(merged, run));
	for (int kind = 0; kind < LOSS_KIND_COUNT; kind++) {
		merged->losses[kind] += run->losses[kind] - files->merged_losses[kind];
		files->merged_losses[kind] = run->losses[kind];
	}
}

static int take_sample(void *context, const struct sample *sample, struct error *err)
{
	struct file_session *files = context;
	struct session *session = files->session;
	struct sample placed = *sample;

	if (!files->sample_total)
		merge_start(&session->run, &files->source.run);
	if (sample_count(sample) > INT64_MAX - files->sample_total)
		return error_set(err, -EOVERFLOW,
				 "the counts in %s add up to more than 2^63; scale them down",
				 files->source.input.name);
	files->sample_total += sample_count(sample);
	files->source_units |= 1U << catalog_event_type(session->catalog, sample->event_type)->unit;
	if (files->source.recording &&
	    !late_maps_note(&files->late_maps, session->catalog, &files->source.run, sample))
		return error_no_memory(err);
	placed.time += clock_offset(&session->run, &files->source.run);
	return files->sink->take(files->sink->context, &placed, err);
}

static int begin_source(struct file_session *files, struct error *err)
{
	files->source.run.has_lone_stacks |= files->wants_lone_stacks && files->source.perf.reader;
	files->source_units = 0;
	memset(files->merged_losses, 0, sizeof(files->merged_losses));
	if (check_mode(files, err))
		return err->code;
	merge_progress(files);
	return 0;
}

/* Returns 1 if there is another input, 0 if not, or a negative errno. */
static int open_next(struct file_session *files, struct error *err)
{
	const int status = files->next ? file_source_continue(&files->source, err) : 0;

	if (status < 0)
		return status;
	if (!status) {
		file_source_close(&files->source);
		if (files->next == files->count) {
			late_maps_offer_names(&files->late_maps, files->session->catalog);
			return 0;
		}
		if (file_source_open(&files->source, files->session, files->paths[files->next++],
				     err))
			return err->code;
	}
	return begin_source(files, err) ? err->code : 1;
}

static int read_files(void *self, int timeout_ms, const struct sample_sink *sink, struct error *err)
{
	struct file_session *files = self;

	if (!files->source.session || files->session->stop_requested)
		return 0;
	if (!input_wait(&files->source.input, timeout_ms))
		return 1;
	files->sink = sink;

	const int status =
		file_source_read(&files->source, &(struct sample_sink){ take_sample, files }, err);

	merge_progress(files);
	if (status)
		return status;
	return check_units(files, err) ? err->code : open_next(files, err);
}

static void free_files(void *self)
{
	struct file_session *files = self;

	file_source_close(&files->source);
	late_maps_deinit(&files->late_maps);
	free(files);
}

static bool can_be_read_twice(const char *path)
{
	struct stat status;

	return strcmp(path, "-") != 0 && (stat(path, &status) != 0 || !S_ISFIFO(status.st_mode));
}

/* A first look at each file, so that a bad one fails at once and the earliest start is known. */
static int survey(struct file_session *files, struct error *err)
{
	for (size_t i = 0; i < files->count; i++) {
		const char *path = files->paths[i];

		if (!can_be_read_twice(path))
			continue;
		if (file_source_open(&files->source, files->session, path, err) ||
		    check_mode(files, err))
			return err->code;
		merge_run(files, true);
		file_source_close(&files->source);
	}
	return 0;
}

int session_open_files(const char *const *paths, size_t count,
		       const struct symbolizer_options *symbols, struct session **opened,
		       struct error *err)
{
	static const struct source_methods methods = { .read = read_files, .free = free_files };
	AUTO(session_release) struct session *session = session_new(symbols, false);
	struct file_session *files = session ? calloc(1, sizeof(*files)) : NULL;

	if (!files)
		return error_no_memory(err);
	*files = (struct file_session){ .session = session, .paths = paths, .count = count };
	session->methods = &methods;
	session->source = files;
	if ((count > 1 && survey(files, err)) || open_next(files, err) < 0)
		return err->code;
	*opened = take_pointer(session);
	return 0;
}

size_t session_file_index(const struct session *session)
{
	const struct file_session *files = session->source;

	return files->next - 1;
}

void session_keep_lone_stacks(struct session *session)
{
	struct file_session *files = session->source;

	files->wants_lone_stacks = true;
	if (files->source.perf.reader)
		session->run.has_lone_stacks = files->source.run.has_lone_stacks = true;
}

int session_read_names_ahead(struct session *session, struct error *err)
{
	const struct file_session *files = session->source;

	for (size_t i = 0; i < files->count; i++) {
		AUTO(input_close) struct input input = { .fd = -1 };

		if (!can_be_read_twice(files->paths[i]))
			continue;
		if (input_open(&input, files->paths[i], err))
			return err->code;
		while (recording_is_ahead(&input))
			if (recording_read_names(&input, session->catalog, err))
				return err->code;
	}
	return 0;
}
