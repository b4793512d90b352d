#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "output/span_report.h"
#include "output/text_report.h"

#define BAR_WIDTH 40
#define FRAME_INDENT 14
#define GROUPS_PER_DETAILED_ONE 6
#define STACKS_OF_EACH_KIND 3

static void write_time(FILE *stream, uint64_t time)
{
	char text[WEIGHT_TEXT_SIZE];

	fprintf(stream, "%10s", weight_format(WEIGHT_IN_NANOSECONDS, time, text));
}

static void write_table(FILE *stream, const struct spans *spans, size_t rows)
{
	fprintf(stream, "\n%10s%10s%10s%10s%10s  %s\n", "Total",
		spans->are_locks ? "Waits" : "Calls", "Median", "99%", "Maximum",
		spans->are_locks ? "Lock" : "Probe");
	for (const struct span_group *group = spans->groups.items;
	     group < spans->groups.items + rows; group++) {
		write_time(stream, group->total);
		fprintf(stream, "%10" PRIu64, group->count);
		write_time(stream, group->median);
		write_time(stream, group->percentile_99);
		write_time(stream, group->longest);
		fputs("  ", stream);
		text_write(stream, group->name, "");
		fputc('\n', stream);
	}
	if (rows < spans->groups.count)
		fprintf(stream, "%52s... and %zu more\n", "", spans->groups.count - rows);
}

static void write_histogram(FILE *stream, const struct span_group *group)
{
	int first = SPAN_BUCKETS, last = 0;
	uint64_t most = 1;

	for (int i = 0; i < SPAN_BUCKETS; i++) {
		first = group->buckets[i] ? MIN(first, i) : first;
		last = group->buckets[i] ? i : last;
		most = MAX(most, group->buckets[i]);
	}
	for (int i = first; i <= last; i++) {
		write_time(stream, 1ULL << i);
		fputs(" to", stream);
		write_time(stream, 2ULL << i);
		fprintf(stream, "%10" PRIu64 "%s", group->buckets[i],
			group->buckets[i] ? "  " : "");
		for (uint64_t bar = howmany(group->buckets[i] * BAR_WIDTH, most); bar; bar--)
			fputc('#', stream);
		fputc('\n', stream);
	}
}

static void write_slowest(FILE *stream, const struct view *view, const struct span_group *group)
{
	const uint64_t start = view->profile->run->start_time;

	fputs("\nThe slowest calls, leaf first\n", stream);
	for (size_t i = 0; i < MIN(group->count, STACKS_OF_EACH_KIND); i++) {
		const struct span *span = &group->slowest[i];
		const struct view_stack *stack = &view->stacks.items[span->stack];
		const struct thread *thread =
			catalog_thread(view->catalog, view_entry(view, stack)->thread);

		write_time(stream, span->duration);
		fprintf(stream, "  ended at %.6f s in ",
			(double)(span->time - MIN(start, span->time)) / NS_PER_SECOND);
		text_write(stream, catalog_string(view->catalog, thread->comm), "");
		fprintf(stream, " %u/%u\n", thread->pid, thread->tid);
		text_write_frames(stream, view, stack->node, FRAME_INDENT);
	}
}

static void write_parties(FILE *stream, const struct view *view, const struct spans *spans,
			  const struct span_group *group)
{
	size_t written[2] = { 0 };

	for (size_t i = 0; i < group->party_count; i++) {
		const struct span_party *party = &spans->parties.items[group->first_party + i];

		if (written[party->is_holder]++ >= STACKS_OF_EACH_KIND)
			continue;
		write_time(stream, party->total);
		fputs(party->is_holder ? "  until it was released by\n" : "  waited in\n", stream);
		text_write_frames(stream, view, party->node, FRAME_INDENT);
	}
}

void span_text_write(FILE *stream, const struct view *view, const struct spans *spans, size_t rows)
{
	const size_t detailed_count = MIN(spans->groups.count, rows / GROUPS_PER_DETAILED_ONE + 1);

	write_table(stream, spans, MIN(rows, spans->groups.count));
	for (size_t i = 0; i < detailed_count; i++) {
		const struct span_group *group = &spans->groups.items[i];

		fputc('\n', stream);
		text_write(stream, group->name, "");
		fputc('\n', stream);
		if (spans->are_locks) {
			write_parties(stream, view, spans, group);
		} else {
			write_histogram(stream, group);
			write_slowest(stream, view, group);
		}
	}
}
