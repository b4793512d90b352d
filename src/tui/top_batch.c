#include <signal.h>

#include "analysis/rankings.h"
#include "base/clock.h"
#include "base/text.h"
#include "output/wording.h"
#include "report/report.h"
#include "tui/top.h"

#define LIBRARY_WIDTH 20

static void print_header(const struct feed *feed)
{
	const struct view *view = feed->view;
	const double seconds = feed_seconds(feed);
	char summary[512];

	if (feed->options.is_live) {
		const time_t now = time(NULL);
		struct tm local;

		strftime(summary, sizeof(summary), "%T", localtime_r(&now, &local));
		printf("%s, ", summary);
	}
	if (seconds > 0)
		printf("%.1f s, ", seconds);
	run_summarize(view->profile->run, &view->tally, summary, sizeof(summary));
	fputs(summary, stdout);
	if (feed->options.is_live)
		printf(", own CPU %.1f%%", feed->own_cpu);
	putchar('\n');
}

static void print_function(const struct feed *feed, const struct rank *rank)
{
	const struct view *view = feed->view;
	const struct label *label = view_label(view, rank->id);
	char amount[WEIGHT_TEXT_SIZE], library[256];

	text_escape(library, sizeof(library), *label->library ? label->library : "-", " ");
	printf("%6.2f%% %6.2f%% %10s  ", view_percent(view, rank->self),
	       view_percent(view, rank->total),
	       weight_format(view->unit, feed_ranks_by_total(feed) ? rank->total : rank->self,
			     amount));
	write_padded(stdout, library, LIBRARY_WIDTH);
	putchar(' ');
	text_write(stdout, label->name, "");
	putchar('\n');
}

static int print_table(struct feed *feed, size_t limit, struct error *err)
{
	AUTO(ranking_deinit) struct ranking ranking = { 0 };
	int result = feed_refresh(feed, err);

	if (result >= 0 && !feed->options.is_live)
		result = report_check_view(feed->view, &feed->options.view.filter, err);
	if (result >= 0)
		result = rank_functions(feed->view,
					feed_ranks_by_total(feed) ? RANK_BY_TOTAL : RANK_BY_SELF,
					&ranking, err);
	if (result < 0)
		return result;
	print_header(feed);
	if (ranking.ranks.count)
		printf("%7s %7s %10s  %-*s Function\n", "Self", "Total",
		       weight_heading(feed->view->unit), LIBRARY_WIDTH, "Library");
	else if (feed->options.is_live)
		puts(feed_why_empty(feed));
	for (size_t i = 0; i < MIN(limit, ranking.ranks.count); i++)
		print_function(feed, &ranking.ranks.items[i]);
	if (feed->options.is_live)
		putchar('\n');
	if (fflush(stdout) == EOF)
		return error_system(err, -errno, "cannot write the table");
	return 0;
}

/* Unlike SIG_IGN, a handler is not passed on to the command. */
static void ignore_signal(int signal_number)
{
	(void)signal_number;
}

static int wait_for_update(struct feed *feed, struct error *err)
{
	int result;

	do {
		const uint64_t now = clock_now();
		const uint64_t wait = feed->next_update > now ? feed->next_update - now : 0;

		result = feed_read(feed, MIN(wait, NS_PER_SECOND) / NS_PER_MS + 1, err);
	} while (!result);
	return result;
}

int top_run_batch(struct feed *feed, size_t limit, bool resets, struct error *err)
{
	int result = 0;

	sigaction(SIGPIPE, &(struct sigaction){ .sa_handler = ignore_signal }, NULL);
	feed->next_update =
		feed->options.is_live ? clock_now() + feed->options.interval : UINT64_MAX;
	for (bool is_first = true; result >= 0 && !feed->has_ended; is_first = false) {
		result = wait_for_update(feed, err);

		/* The sliver of time after the last full table gets one only if it has samples. */
		if (result >= 0 &&
		    (is_first || !feed->has_ended || feed->history.profile.last_time))
			result = print_table(feed, limit, err);
		if (resets)
			feed_reset(feed);
	}
	/* A reader such as `head` has seen enough. */
	return result == -EPIPE ? 0 : result;
}
