#include "output/activity_chart.h"

#include <langinfo.h>
#include <math.h>

#include "base/clock.h"
#include "output/clock_text.h"

#define MAX_BARS 64
#define BAR_HEIGHTS 8

struct chart {
	uint64_t bars[MAX_BARS];
	size_t bar_count, highest;
	uint64_t bar_time;
};

/* Threads that sleep add the same time to every slice, so sleeps are counted and not weighed. */
static uint64_t height_of(const struct slice *slice, enum run_mode mode)
{
	if (mode == MODE_OFF_CPU)
		return slice->samples;
	return mode == MODE_WALL ? slice->running : slice->weight;
}

static struct chart add_up_bars(const struct activity *activity, const struct view *view)
{
	const enum run_mode mode = view->profile->run->mode;
	/* A sliver at the end, as of a run that took a moment more than its -d, would look like a
	 * lull. */
	const bool ends_in_sliver =
		view->duration <
		(activity->slices.count - 1) * activity->slice_time + activity->slice_time / 4;
	const size_t count = activity->slices.count - ends_in_sliver,
		     least = howmany(count, MAX_BARS);
	const size_t slices_in_bar = least <= 2 ? least : roundup(least, 5);
	struct chart chart = { .bar_count = howmany(count, slices_in_bar),
			       .bar_time = slices_in_bar * activity->slice_time };

	for (size_t i = 0; i < count; i++)
		chart.bars[i / slices_in_bar] += height_of(&activity->slices.items[i], mode);
	for (size_t i = 0; i < chart.bar_count; i++)
		chart.highest = chart.bars[i] > chart.bars[chart.highest] ? i : chart.highest;
	return chart;
}

static void write_bars(FILE *stream, const struct chart *chart)
{
	static const char *const blocks[] = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	static const char *const letters[] = { " ", "_", ".", "-", "=", "+", "*", "#", "@" };
	const bool has_blocks = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
	const double most = (double)MAX(chart->bars[chart->highest], 1);

	for (size_t i = 0; i < chart->bar_count; i++) {
		const size_t height = (size_t)ceil((double)chart->bars[i] / most * BAR_HEIGHTS);

		fputs((has_blocks ? blocks : letters)[height], stream);
	}
}

static void write_moment(FILE *stream, const struct run *run, uint64_t time, enum clock_style style)
{
	char text[CLOCK_TEXT_SIZE];

	if (run->start_epoch_time)
		fputs(clock_format(run->start_epoch_time + time, style, 0, text), stream);
	else
		fprintf(stream, "%.6g s", (double)time / NS_PER_SECOND);
}

void activity_chart_write(FILE *stream, const struct view *view, const struct activity *activity)
{
	const struct run *run = view->profile->run;

	if (activity->slices.count < 2)
		return;

	const struct chart chart = add_up_bars(activity, view);
	const uint64_t peak = activity->start + chart.highest * chart.bar_time;
	uint64_t grain = 1;

	/* A range given by the clock starts at an odd time, whose last digits help nobody. */
	while (100 * grain <= chart.bar_time)
		grain *= 10;

	write_moment(stream, run, activity->start, CLOCK_DATE_AND_TIME);
	fputs(" |", stream);
	write_bars(stream, &chart);
	fputs("| ", stream);
	write_moment(stream, run, activity->start + view->duration, CLOCK_TIME);
	if (chart.bars[chart.highest])
		fprintf(stream, ", %s at %.9g-%.9g s",
			run->mode == MODE_OFF_CPU ? "most sleeps" : "busiest",
			(double)(peak - peak % grain) / NS_PER_SECOND,
			(double)(peak + chart.bar_time - peak % grain) / NS_PER_SECOND);
	fputc('\n', stream);
}
