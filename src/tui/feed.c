#include "tui/feed.h"

#include "analysis/branch_choice.h"
#include "base/clock.h"
#include "store/recording_writer.h"

/* The first update comes this soon, so that the screen does not stay empty. */
#define FIRST_UPDATE (300 * NS_PER_MS)

int feed_init(struct feed *feed, struct session *session, const struct feed_options *options,
	      struct error *err)
{
	*feed = (struct feed){
		.options = *options,
		.view = view_new(),
		.cpu_time = clock_read(CLOCK_PROCESS_CPUTIME_ID),
		.cpu_checked = clock_now(),
	};
	history_init(&feed->history, session, &feed->options.view.filter);
	feed->next_update = feed->cpu_checked + MIN(FIRST_UPDATE, options->interval);
	return feed->view ? 0 : error_no_memory(err);
}

void feed_deinit(struct feed *feed)
{
	view_free(feed->view);
	history_deinit(&feed->history);
}

static void measure_own_cpu(struct feed *feed, uint64_t now)
{
	const uint64_t cpu_time = clock_read(CLOCK_PROCESS_CPUTIME_ID);

	if (now - feed->cpu_checked < feed->options.interval / 4)
		return;
	feed->own_cpu =
		100.0 * (double)(cpu_time - feed->cpu_time) / (double)(now - feed->cpu_checked);
	feed->cpu_time = cpu_time;
	feed->cpu_checked = now;
}

int feed_read(struct feed *feed, int timeout_ms, struct error *err)
{
	if (feed->has_ended)
		return 0;

	int result = history_read(&feed->history, timeout_ms, err);
	const uint64_t now = clock_now();

	if (result < 0)
		return result;
	if (result && now < feed->next_update)
		return 0;
	measure_own_cpu(feed, now);
	feed->next_update += feed->options.interval;
	if (feed->next_update < now)
		feed->next_update = now + feed->options.interval;

	const bool has_ended = !result;

	result = feed_advance(feed, err);
	feed->has_ended = has_ended;
	return result < 0 ? result : 1;
}

int feed_advance(struct feed *feed, struct error *err)
{
	struct history *history = &feed->history;
	uint64_t now = history->last_cut;

	if (!feed->options.is_live) {
		history_select(history, SPAN_OF_ALL);
		return 0;
	}

	int result = feed->has_ended ? 0 : history_cut(history, &now, err);
	/* Cuts are an interval apart, so this reaches the one nearest to the window's edge. */
	const uint64_t reach = feed->options.window + feed->options.interval / 2;
	const uint64_t edge = feed->options.window && now > reach ? now - reach : 0;
	const struct span held = feed->is_paused ? history->selected : (struct span){ 0 };

	if (result >= 0)
		result = history_forget(history, MAX(edge, feed->reset_cut), held, err);
	history_select(history,
		       feed->is_paused ? held : (struct span){ history->whole_since, now });
	return result;
}

void feed_reset(struct feed *feed)
{
	feed->reset_cut = feed->history.last_cut;
	history_select(&feed->history, (struct span){ feed->reset_cut, feed->reset_cut });
}

int feed_refresh(struct feed *feed, struct error *err)
{
	struct session *session = feed->history.session;
	const int result = session_name(
		session, feed->options.reads_debug_info ? NAMED_BY_DEBUG_INFO : NAMED_BY_SYMBOL,
		err);

	if (result < 0)
		return result;
	/* A file tells its mode only as it is read. */
	feed->options.view.display.states |= session_run(session)->mode == MODE_WALL;
	return view_update(feed->view, session_catalog(session), &feed->history.profile,
			   &feed->options.view, err);
}

double feed_seconds(const struct feed *feed)
{
	const struct history *history = &feed->history;
	uint64_t time = history->selected.until - history->selected.from;

	if (!feed->options.is_live)
		time = history->profile.last_time - history->profile.first_time;
	else if (feed->options.window && !feed->is_paused)
		time = MIN(time, feed->options.window);
	return (double)time / NS_PER_SECOND;
}

const char *feed_why_empty(const struct feed *feed)
{
	const struct session *session = feed->history.session;

	if (session_tally(session)->samples && !filter_is_empty(&feed->options.view.filter))
		return "No sample passes the filters.";
	if (!feed->options.is_live && !feed->has_ended)
		return "Reading...";
	if (session_run(session)->mode != MODE_ON_CPU)
		return "No samples: no thread of the target was seen to leave a CPU.";
	return "No samples: the target was idle, or too brief. --wall shows where it waits.";
}

static int write_samples(const struct feed *feed, struct recording_writer *writer, uint64_t *saved,
			 struct error *err)
{
	const struct history *history = &feed->history;
	AUTO_FREE bool *is_shown = calloc(history->profile.entries.count + 1, sizeof(*is_shown));

	if (!is_shown)
		return error_no_memory(err);
	array_for_each(stack, &feed->view->stacks)
		is_shown[stack->entry] = true;
	*saved = 0;
	array_for_each(moment, &history->moments) {
		if (!span_holds(history->selected, moment) || !is_shown[moment->entry])
			continue;

		const struct sample sample = history_sample(history, moment);
		const int result = recording_writer_add(writer, &sample, err);

		if (result < 0)
			return result;
		*saved += moment->count;
	}
	return recording_writer_finish(writer, err);
}

/* They are left out if the filter cannot apply to them. */
static int write_branches(const struct feed *feed, struct recording_writer *writer,
			  struct error *err)
{
	AUTO_ARRAY branch_list chosen = { 0 };

	if (branches_choose(&chosen, feed->view, &feed->options.view.filter, err))
		return err->is_usage ? 0 : err->code;
	array_for_each(branch, &chosen)
		if (recording_writer_add_branch(writer, branch, err))
			return err->code;
	return 0;
}

int feed_save(const struct feed *feed, const char *path, uint64_t *saved, struct error *err)
{
	const struct run run =
		feed->options.is_live ? history_run(&feed->history) : *feed->history.profile.run;
	AUTO(output_file_release) struct output_file *file = NULL;
	AUTO(recording_writer_release) struct recording_writer *writer = NULL;

	if (strcmp(path, "-") == 0)
		return error_usage(err, "standard output is the screen; name a file");

	int result = output_file_open(path, OUTPUT_RECORDING, &file, err);

	if (result >= 0)
		result = recording_writer_open(file, feed->view->catalog, &run, &writer, err);
	if (result >= 0)
		result = write_branches(feed, writer, err);
	if (result >= 0)
		result = write_samples(feed, writer, saved, err);
	return result < 0 ? result : output_file_finish(file, err);
}
