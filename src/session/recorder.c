#include "session/recorder.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "session/session_state.h"
#include "store/recording_writer.h"
#include "store/series.h"

/* With the time that samples spend being put in order, SIGKILL costs less than a second. */
#define FLUSH_INTERVAL (500 * NS_PER_MS)

/* For debug information in the middle of a run, while new samples wait in a queue. */
#define NAMING_PAUSE (500 * NS_PER_MS)

struct recorder {
	struct recorder_options options;
	struct series series;
	struct session *session;
	struct output_file *output;
	struct recording_writer *writer;
	struct run run;	     /* the session's, from the start of this file */
	uint64_t file_start; /* 0 in the first file */
	uint64_t earlier_losses[LOSS_KIND_COUNT];
	uint64_t file_count, byte_count;
	bool has_ended; /* no more samples will come */
};

static int check_options(const struct recorder_options *options, struct error *err)
{
	struct stat status;

	if (!options->rotate)
		return 0;
	if (strcmp(options->path, "-") == 0 ||
	    (stat(options->path, &status) == 0 && !S_ISREG(status.st_mode)))
		return error_usage(
			err,
			"--rotate adds a date to the name given with -o, which must be that of a plain file, not %s",
			options->path);
	return 0;
}

int recorder_new(const struct recorder_options *options, struct recorder **created,
		 struct error *err)
{
	AUTO(recorder_release) struct recorder *recorder = calloc(1, sizeof(*recorder));

	if (!recorder)
		return error_no_memory(err);
	recorder->options = *options;
	recorder->series = (struct series){ .path = options->path, .keep = options->keep };
	if (check_options(options, err) ||
	    (options->rotate
		     ? series_open_next(&recorder->series, &recorder->output, err)
		     : output_file_open(options->path, OUTPUT_RECORDING, &recorder->output, err)))
		return err->code;
	*created = take_pointer(recorder);
	return 0;
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	recording_writer_free(recorder->writer);
	output_file_free(recorder->output);
	series_deinit(&recorder->series);
	free(recorder);
}

static void update_run(struct recorder *recorder)
{
	struct run *run = &recorder->run;

	*run = *session_run(recorder->session);
	if (recorder->file_start) {
		run->start_epoch_time += recorder->file_start - run->start_time;
		run->start_time = recorder->file_start;
	}
	for (int kind = 0; kind < LOSS_KIND_COUNT; kind++)
		run->losses[kind] -= recorder->earlier_losses[kind];
}

static int write_sample(void *context, const struct sample *sample, struct error *err)
{
	const struct recorder *recorder = context;

	return recording_writer_add(recorder->writer, sample, err);
}

static int read_samples(struct recorder *recorder, uint64_t wait, struct error *err)
{
	return session_read(recorder->session, (int)howmany(wait, NS_PER_MS),
			    &(struct sample_sink){ write_sample, recorder }, err);
}

/* As rarely as can be, since each time stores the hot ones again. */
static int write_branches(const struct recorder *recorder, struct error *err)
{
	struct table *branches = &session_catalog(recorder->session)->branches;
	int result = 0;

	for (uint32_t i = 0; !result && i < branches->count; i++)
		result = recording_writer_add_branch(recorder->writer, table_at(branches, i), err);
	table_clear(branches);
	return result;
}

static int flush(struct recorder *recorder, struct error *err)
{
	update_run(recorder);
	if (!recorder->options.no_names && session_name(recorder->session, NAMED_BY_SYMBOL, err))
		return err->code;
	return recording_writer_flush(recorder->writer, err);
}

static int read_debug_info(const struct recorder *recorder, struct error *err)
{
	struct session *session = recorder->session;

	if (recorder->has_ended)
		return session_name(session, NAMED_BY_DEBUG_INFO, err);
	return symbolizer_name_until(session->symbolizer, session->catalog,
				     clock_now() + NAMING_PAUSE, err);
}

/* The samples go first, since reading debug information may take long enough to get killed. */
static int flush_for_good(struct recorder *recorder, struct error *err)
{
	if (flush(recorder, err))
		return err->code;
	if (recorder->options.no_names || recorder->options.no_debug_info)
		return 0;
	return read_debug_info(recorder, err) ?: recording_writer_flush(recorder->writer, err);
}

static int begin_file(struct recorder *recorder, struct error *err)
{
	update_run(recorder);
	return recording_writer_open(recorder->output, session_catalog(recorder->session),
				     &recorder->run, &recorder->writer, err);
}

/* It looks up no names, which would keep a command that has just started waiting for its rules. */
static int publish_file(struct recorder *recorder, struct error *err)
{
	update_run(recorder);
	return recording_writer_flush(recorder->writer, err)
		       ?: output_file_commit(recorder->output, err);
}

static int finish_file(struct recorder *recorder, struct error *err)
{
	if (write_branches(recorder, err) || flush_for_good(recorder, err) ||
	    recording_writer_finish(recorder->writer, err) ||
	    output_file_finish(recorder->output, err))
		return err->code;
	recorder->file_count++;
	recorder->byte_count += output_file_size(recorder->output);
	return series_add(&recorder->series, recorder->output, err);
}

static int rotate(struct recorder *recorder, struct error *err)
{
	const struct run *whole = session_run(recorder->session);

	if (session_flush_sleeps(recorder->session, &(struct sample_sink){ write_sample, recorder },
				 err) < 0 ||
	    finish_file(recorder, err))
		return err->code;
	recording_writer_free(take_pointer(recorder->writer));
	output_file_free(take_pointer(recorder->output));
	recorder->file_start = MAX(whole->start_time, whole->end_time);
	memcpy(recorder->earlier_losses, whole->losses, sizeof(whole->losses));
	if (series_open_next(&recorder->series, &recorder->output, err) ||
	    begin_file(recorder, err))
		return err->code;
	return publish_file(recorder, err);
}

static int keep_memory_level(struct recorder *recorder, struct error *err)
{
	const enum renewal due = session_renewal_due(recorder->session, DEFAULT_CATALOG_ROOM);

	if (due == RENEW_STACKS)
		recording_writer_forget_stacks(recorder->writer);
	if (due == RENEW_CATALOG &&
	    session_catalog(recorder->session)->branches.count > MAX_CARRIED_BRANCHES &&
	    write_branches(recorder, err))
		return err->code;
	if (due == RENEW_CATALOG && flush_for_good(recorder, err))
		return err->code;

	const int status = session_renew(recorder->session, due, err);

	if (due == RENEW_CATALOG)
		recording_writer_restart(recorder->writer, session_catalog(recorder->session));
	return status;
}

static int record_to_the_end(struct recorder *recorder, struct error *err)
{
	const uint64_t period = recorder->options.rotate;
	uint64_t now = clock_now();
	uint64_t next_flush = now + FLUSH_INTERVAL, next_file = period ? now + period : UINT64_MAX;
	int status;

	while ((status = read_samples(recorder, MAX(now, MIN(next_flush, next_file)) - now, err)) >
	       0) {
		now = clock_now();
		if (period && now >= next_file) {
			if (rotate(recorder, err))
				return err->code;
			next_file += roundup(now + 1 - next_file, period);
		}
		if (now >= next_flush) {
			if (flush(recorder, err))
				return err->code;
			next_flush = now + FLUSH_INTERVAL;
		}
		if (keep_memory_level(recorder, err))
			return err->code;
		now = clock_now();
	}
	return status;
}

static void log_result(const struct recorder *recorder)
{
	const double kilobytes = (double)recorder->byte_count / 1000;

	if (recorder->options.rotate)
		log_notice("wrote %" PRIu64 " files as %s.* (%.1f kB), and kept %" PRIu64,
			   recorder->file_count, recorder->options.path, kilobytes,
			   recorder->options.keep ? recorder->series.finished.count
						  : recorder->file_count);
	else
		log_notice("wrote %s (%.1f kB)", output_file_name(recorder->output), kilobytes);
}

int recorder_run(struct recorder *recorder, struct session *session, struct error *err)
{
	recorder->session = session;
	output_file_hurry_when(recorder->output, &session->stop_requested);
	if (begin_file(recorder, err))
		return err->code;

	/* The first read starts the command. If that fails, the old recording stays where it is. */
	const int status = read_samples(recorder, 0, err);

	if (status < 0 || publish_file(recorder, err))
		return err->code;
	if (status > 0 && record_to_the_end(recorder, err)) {
		struct error second;

		if (recorder->writer && !write_branches(recorder, &second))
			flush(recorder, &second);
		return err->code;
	}
	recorder->has_ended = true;
	if (finish_file(recorder, err))
		return err->code;
	log_result(recorder);
	return 0;
}
