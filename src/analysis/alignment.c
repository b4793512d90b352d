#include "analysis/alignment.h"

bool user_frames_list(struct user_frames *frames, const struct catalog *catalog, uint32_t stack)
{
	const struct frame *frame = catalog_frame(catalog, stack);

	frames->list.count = 0;
	if (!array_reserve(&frames->list, frame->depth))
		return false;
	for (; frame->depth; frame = catalog_frame(catalog, frame->caller))
		if (!catalog_location_is_kernel(catalog, frame->location))
			frames->list.items[frames->list.count++] = frame;
	return true;
}

bool frame_is_recovered(const struct catalog *catalog, const struct frame *frame)
{
	return frame->location && frame->source != SOURCE_IP &&
	       catalog_location(catalog, frame->location)->precision == IN_FUNCTION;
}

struct aligner {
	struct alignment *alignment;
	const struct catalog *catalog;
	const struct user_frames *merged;
	size_t next;	  /* the first merged frame that is not yet accounted for */
	size_t unmatched; /* the cells since the last true one */
};

static void add_cell(const struct aligner *aligner, enum cell_kind kind, const struct frame *frame)
{
	struct column *column = &aligner->alignment->column;

	column->cells.items[column->cells.count++] = (struct cell){ kind, frame };
}

static void accuse(const struct aligner *aligner, enum verdict verdict)
{
	aligner->alignment->verdict = MAX(aligner->alignment->verdict, verdict);
}

/* Judges the unmatched frames by the merged ones up to `end`, which the lone stack lacks. */
static void settle(struct aligner *aligner, size_t end, bool goes_on)
{
	struct column *column = &aligner->alignment->column;
	bool has_mark = false;

	for (size_t i = aligner->next; i < end; i++) {
		const struct frame *frame = aligner->merged->list.items[i];
		const bool is_lacking =
			frame->location && !frame_is_recovered(aligner->catalog, frame);

		has_mark |= !frame->location;
		if (is_lacking)
			accuse(aligner, goes_on ? VERDICT_SKIPS_CALLER : VERDICT_STOPS_SHORT);
		if (goes_on && column->cells.count <= i)
			add_cell(aligner, is_lacking ? CELL_SKIPPED : CELL_ABSENT, NULL);
	}
	if (aligner->unmatched || (has_mark && goes_on))
		accuse(aligner, has_mark ? VERDICT_UNCONFIRMED : VERDICT_FALSE_FRAME);
	for (size_t i = column->cells.count; aligner->unmatched; i--) {
		struct cell *cell = &column->cells.items[i - 1];

		aligner->unmatched -= cell->frame != NULL;
		if (cell->frame && has_mark)
			cell->kind = CELL_UNCONFIRMED;
	}
}

static void place(struct aligner *aligner, const struct frame *frame)
{
	const struct user_frames *merged = aligner->merged;
	size_t match = aligner->next;

	while (match < merged->list.count && merged->list.items[match]->location != frame->location)
		match++;
	if (match == merged->list.count) {
		add_cell(aligner, CELL_FALSE, frame);
		aligner->unmatched++;
		return;
	}
	settle(aligner, match, true);
	add_cell(aligner, CELL_TRUE, frame);
	aligner->alignment->matches.items[aligner->alignment->matches.count++] = match;
	aligner->next = match + 1;
}

bool align_stacks(struct alignment *alignment, const struct catalog *catalog,
		  const struct user_frames *merged, const struct user_frames *lone)
{
	struct aligner aligner = { alignment, catalog, merged };

	alignment->verdict = VERDICT_AGREES;
	alignment->column.cells.count = alignment->matches.count = 0;
	if (!array_reserve(&alignment->column.cells, merged->list.count + lone->list.count + 1) ||
	    !array_reserve(&alignment->matches, lone->list.count))
		return false;
	array_for_each(frame, &lone->list)
		if ((*frame)->location)
			place(&aligner, *frame);
	settle(&aligner, merged->list.count, false);
	if (lone->list.count && !(*array_last(&lone->list))->location)
		add_cell(&aligner, CELL_MARK, *array_last(&lone->list));
	return true;
}

void alignment_deinit(struct alignment *alignment)
{
	array_deinit(&alignment->column.cells);
	array_deinit(&alignment->matches);
}
