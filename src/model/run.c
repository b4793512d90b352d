#include "model/run.h"

#include <inttypes.h>

#include "base/text.h"

void tally_add_many(struct tally *tally, unsigned sources, unsigned flags, uint64_t count)
{
	tally->samples += count;
	tally->complete += sources & MARK_SOURCES ? 0 : count;
	tally->copied += flags & SAMPLE_COPIED ? count : 0;
	tally->kernel_only += flags & SAMPLE_KERNEL_ONLY ? count : 0;
	tally->unchecked += flags & SAMPLE_UNCHECKED ? count : 0;
	for (int source = 0; source < SOURCE_COUNT; source++)
		tally->with_source[source] += sources & SOURCE_BIT(source) ? count : 0;
}

void tally_add(struct tally *tally, const struct catalog *catalog, const struct sample *sample)
{
	/* A free only repeats the sample of its allocation. */
	if (catalog_event_type(catalog, sample->event_type)->unit == UNIT_FREED_BYTES)
		return;
	tally_add_many(tally, catalog_frame(catalog, sample->stack)->sources, sample->flags,
		       sample_count(sample));
}

const char *loss_kind_name(enum loss_kind kind)
{
	static const char *const names[LOSS_KIND_COUNT] = {
		[LOSS_BUFFER_FULL] = "buffer-full",
		[LOSS_BUSY] = "busy",
		[LOSS_NO_MEMORY] = "no-memory",
		[LOSS_SIDEBAND] = "sideband",
		[LOSS_THROTTLED] = "throttled",
		[LOSS_DAMAGED_CHUNK] = "damaged-chunk",
		[LOSS_UNKNOWN_RECORD] = "unknown-record",
		[LOSS_UNREADABLE] = "unreadable",
		[LOSS_SLEEP_END] = "sleep-end",
		[LOSS_UNFINISHED_CALL] = "unfinished-call",
		[LOSS_UNTRACKED_BLOCK] = "untracked-block",
	};

	return names[kind];
}

uint64_t run_lost_samples(const struct run *run)
{
	uint64_t lost = 0;

	for (int kind = 0; kind < LOSS_KIND_COUNT; kind++)
		lost += loss_counts_samples(kind) ? run->losses[kind] : 0;
	return lost;
}

double tally_percent(const struct tally *tally, uint64_t part)
{
	const uint64_t whole = tally->samples;
	const uint64_t tenths = whole ? (uint64_t)(1000.0 * (double)part / (double)whole) : 0;

	return (double)tenths / 10;
}

static void append_sources(char *line, size_t size, const struct tally *tally)
{
	const char *separator = "";

	text_append(line, size, ", sources: ");
	for_each_source(source, UNWIND_SOURCES) {
		if (!tally->with_source[source])
			continue;
		text_append(line, size, "%s%s %.1f%%", separator, frame_source_name(source),
			    tally_percent(tally, tally->with_source[source]));
		separator = " ";
	}
	if (!*separator)
		text_append(line, size, "none");
}

void run_summarize(const struct run *run, const struct tally *tally, char *line, size_t size)
{
	line[0] = '\0';
	text_append(line, size, "%" PRIu64 " samples, %.1f%% complete", tally->samples,
		    tally_percent(tally, tally->complete));
	if (tally->kernel_only)
		text_append(line, size, " (%" PRIu64 " with no user stack)", tally->kernel_only);
	append_sources(line, size, tally);
	if (tally->unchecked)
		text_append(line, size, ", %" PRIu64 " with unchecked LBR frames",
			    tally->unchecked);
	text_append(line, size, ", %" PRIu64 " lost", run_lost_samples(run));
	for (int kind = 0; kind < LOSS_KIND_COUNT; kind++)
		if (run->losses[kind])
			text_append(line, size, " [%s: %" PRIu64 "]", loss_kind_name(kind),
				    run->losses[kind]);
}
