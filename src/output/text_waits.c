#include "output/text_waits.h"

#include <inttypes.h>

#include "analysis/unnamed.h"
#include "base/text.h"

#define INDENT 20
#define KIND_WIDTH 10
#define ROOM_FOR_CALLS 70 /* once they have taken this many bytes, no more are added */
#define LEAST_KIND_PERCENT 0.1

static double percent_of(uint64_t part, uint64_t whole)
{
	return 100.0 * (double)part / (double)whole;
}

/* Idle time has no share, since the shares are of all the rest. */
static void start_row(FILE *stream, const struct view *view, uint64_t weight, uint64_t whole,
		      enum wait_kind kind)
{
	char text[WEIGHT_TEXT_SIZE];

	if (whole)
		fprintf(stream, "%7.2f%%", percent_of(weight, whole));
	fprintf(stream, "%*s %9s  %-*s  ", whole ? 0 : 8, "",
		weight_format(view->unit, weight, text), KIND_WIDTH, wait_kind_name(kind));
}

static void write_calls(FILE *stream, const struct view *view, const struct own_calls *calls)
{
	size_t used = 0;

	if (!calls->labels[0])
		fputs("[unknown]", stream);
	for (size_t i = 0; i < OWN_CALLS && calls->labels[i] && used < ROOM_FOR_CALLS; i++) {
		const char *name = view_label(view, calls->labels[i])->name;

		fputs(i ? " < " : "", stream);
		text_write(stream, name, "");
		used += strlen(name);
	}
}

static void write_comm(FILE *stream, const struct view *view, uint32_t comm)
{
	text_write(stream, name_or_unknown(catalog_string(view->catalog, comm)), "");
}

static void write_kind(FILE *stream, const struct view *view, const struct waits *waits,
		       enum wait_kind kind)
{
	const struct wait_place *heaviest = waits->places.items;

	while (heaviest->kind != kind)
		heaviest++;
	start_row(stream, view, waits->by_kind[kind], waits->total, kind);
	fprintf(stream, "%3.0f%% in ", percent_of(heaviest->weight, waits->by_kind[kind]));
	write_calls(stream, view, &heaviest->calls);
	fputc('\n', stream);
}

static size_t count_idle_threads(const struct waits *waits)
{
	size_t count = 0;

	array_for_each(place, &waits->places)
		count += place->is_idle ? place->thread_count : 0;
	return count;
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static int compare_kinds(const void *left, const void *right, void *context)
{
	const uint64_t *weights = context;

	return COMPARE(weights[*(const int *)right], weights[*(const int *)left]);
}

void text_write_wait_kinds(FILE *stream, const struct view *view, const struct waits *waits)
{
	const size_t idle_count = count_idle_threads(waits);
	int kinds[WAIT_KIND_COUNT];

	for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
		kinds[kind] = kind;
	qsort_r(kinds, COUNT_OF(kinds), sizeof(*kinds), compare_kinds, (void *)waits->by_kind);
	fputs("\nWhere the time went", stream);
	if (idle_count)
		fprintf(stream, ", leaving out %zu idle thread%s", idle_count, plural(idle_count));
	fputc('\n', stream);
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (percent_of(waits->by_kind[kinds[i]], waits->total) >= LEAST_KIND_PERCENT)
			write_kind(stream, view, waits, kinds[i]);
}

static void write_threads(FILE *stream, const struct view *view, const struct wait_place *place)
{
	write_comm(stream, view, place->comm);
	if (place->thread_count > 1)
		fprintf(stream, " (%" PRIu32 " threads)", place->thread_count);
}

static void write_details(FILE *stream, const struct view *view, const struct wait_place *place)
{
	char text[WEIGHT_TEXT_SIZE];

	fprintf(stream, "%*s", INDENT + KIND_WIDTH + 2, "");
	write_threads(stream, view, place);
	if (place->kind != WAIT_NONE && view->unit == WEIGHT_IN_MICROSECONDS)
		fprintf(stream, ", %" PRIu64 " wait%s of %s", place->samples,
			plural(place->samples),
			weight_format(view->unit, place->weight / place->samples, text));
	for (size_t i = 0; i < WAKERS_OF_A_PLACE && place->wakers[i].weight; i++) {
		fputs(i ? ", " : "; woken by ", stream);
		write_comm(stream, view, place->wakers[i].comm);
		fprintf(stream, " (%s)", weight_format(view->unit, place->wakers[i].weight, text));
	}
	fputc('\n', stream);
}

static void write_idle_places(FILE *stream, const struct view *view,
			      const struct wait_place *places, size_t count, size_t rows)
{
	if (count)
		fprintf(stream, "\nIdle for most of the run (%zu of %zu)\n", MIN(rows, count),
			count);
	for (size_t i = 0; i < MIN(rows, count); i++) {
		start_row(stream, view, places[i].weight, 0, places[i].kind);
		write_threads(stream, view, &places[i]);
		fputs(" in ", stream);
		write_calls(stream, view, &places[i].calls);
		fputc('\n', stream);
	}
}

void text_write_wait_places(FILE *stream, const struct view *view, const struct waits *waits,
			    size_t rows)
{
	const struct wait_place *places = waits->places.items;
	size_t count = 0;

	while (count < waits->places.count && !places[count].is_idle)
		count++;
	fprintf(stream, "\nBy the program's own nearest functions, callee first (%zu of %zu)\n",
		MIN(rows, count), count);
	for (size_t i = 0; i < MIN(rows, count); i++) {
		start_row(stream, view, places[i].weight, waits->total, places[i].kind);
		write_calls(stream, view, &places[i].calls);
		fputc('\n', stream);
		write_details(stream, view, &places[i]);
	}
	if (count < waits->places.count)
		write_idle_places(stream, view, places + count, waits->places.count - count,
				  rows - rows / 2);
}
