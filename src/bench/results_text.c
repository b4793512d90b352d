#include "bench/results.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

#define HEADINGS "  %-14s %26s %9s %9s %9s %9s %8s %9s\n"

static const char *noise_mark(const struct estimate *estimate)
{
	return estimate_is_noise(estimate) ? "~" : "";
}

static void write_cost(FILE *stream, const struct estimate *cost)
{
	char text[32] = "-";

	if (!isnan(cost->value))
		snprintf(text, sizeof(text), "%s%.2f", noise_mark(cost), cost->value);
	fprintf(stream, " %9s", text);
}

static void write_row(FILE *stream, enum method method, const struct method_figures *figures)
{
	const struct estimate *slowdown = &figures->of[FIGURE_SLOWDOWN];
	char value[32] = "noise", interval[64];

	if (!estimate_is_noise(slowdown))
		snprintf(value, sizeof(value), "%+.1f%%", slowdown->value);
	snprintf(interval, sizeof(interval), "[%+.1f, %+.1f]", slowdown->low, slowdown->high);
	fprintf(stream, "  %-14s %8s %17s", method_name(method), value, interval);
	for (enum figure figure = FIGURE_TARGET; figure <= FIGURE_TOTAL; figure++)
		write_cost(stream, &figures->of[figure]);
	if (figures->samples)
		fprintf(stream, " %8.0f %8.1f%%", figures->of[FIGURE_BYTES].value,
			floor(1000 * (double)figures->complete / (double)figures->samples) / 10);
	if (figures->lost)
		fprintf(stream, "  %" PRIu64 " lost", figures->lost);
	fputc('\n', stream);
}

static void write_subject(FILE *stream, const struct experiment *experiment,
			  const struct subject *subject, const struct subject_figures *figures)
{
	fputc('\n', stream);
	text_write(stream, subject_name(subject), "");
	if (!subject->command)
		fprintf(stream, ": %u frames, %s frame pointers", subject->load.depth,
			subject->load.has_frame_pointers ? "with" : "without");
	fprintf(stream, "\n" HEADINGS, "Method", "Slowdown [95% interval]", "Target", "Stall",
		"Profiler", "Total", "Bytes", "Complete");
	for (enum method method = 0; method < METHOD_COUNT; method++)
		if (experiment->methods & METHOD_BIT(method))
			write_row(stream, method, &figures->of[method]);
}

static void write_switch_cost(FILE *stream, const struct estimate *cost)
{
	fputs("\nKeeping the LBR across a context switch: ", stream);
	if (isnan(cost->value))
		fputs("not measured, since the method lbr did not run\n", stream);
	else if (estimate_is_noise(cost))
		fprintf(stream, "inside the noise, [%.0f, %.0f] ns\n", cost->low, cost->high);
	else
		fprintf(stream, "%.0f ns [%.0f, %.0f]\n", cost->value, cost->low, cost->high);
}

void results_write_text(FILE *stream, const struct experiment *experiment,
			const struct figures *figures)
{
	if (cpu_is_emulated())
		fputs("Warning: " EMULATION_WARNING ".\n", stream);
	fprintf(stream, "%s at %" PRIu64 " Hz, %zu rounds\n", sampling_event(&experiment->sampling),
		experiment->sampling.frequency, experiment->rounds.count);
	fputs("Target, Stall, Profiler and Total are microseconds a sample; ~ marks one inside the noise.\n",
	      stream);
	for (size_t i = 0; i < experiment->subjects.count; i++)
		write_subject(stream, experiment, &experiment->subjects.items[i],
			      &figures->subjects[i]);
	write_switch_cost(stream, &figures->switch_cost);
	for (enum method method = 0; method < METHOD_COUNT; method++) {
		if (!experiment->obstacles[method].code)
			continue;
		fprintf(stream, "Not measured: %s: ", method_name(method));
		text_write(stream, experiment->obstacles[method].message, "");
		fputc('\n', stream);
	}
}
