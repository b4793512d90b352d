#include "output/html_times.h"

#include <math.h>

#include "analysis/activity.h"
#include "analysis/rankings.h"
#include "base/clock.h"
#include "base/scope.h"
#include "output/clock_text.h"
#include "output/json_stream.h"
#include "output/packed_number.h"
#include "output/wording.h"

#define MAX_LANES 100 /* the least busy threads share the last */
#define HOTTEST 1023
#define CELLS_IN_LINE 1024

/* What a cell has, beyond its stack. Most have none of these: one sample, in the present slice. */
enum cell_detail {
	DETAIL_SLICE = 1,
	DETAIL_LENGTH = 2,
	DETAIL_UNITS = 4, /* a factor */
};

/* A stack's cells count in units, so that the numbers stay short. */
struct stack_code {
	uint32_t number; /* the heaviest stacks, which have the most cells, get the shortest */
	uint16_t lane;
	bool is_running;
	uint64_t unit;
	int64_t remainder; /* what rounding has left out so far, and the next cell makes up */
};

struct packer {
	FILE *file;
	const struct view *view;
	struct ranking threads, stacks;
	ARRAY(uint32_t) lanes;		/* by thread */
	ARRAY(struct stack_code) codes; /* by profile entry; the unit is 0 if it is not shown */
	uint32_t slice;
};

static void packer_deinit(struct packer *packer)
{
	ranking_deinit(&packer->threads);
	ranking_deinit(&packer->stacks);
	array_deinit(&packer->lanes);
	array_deinit(&packer->codes);
}

/* By samples, since by weight the threads that only sleep would come first. */
static bool rank_lanes(struct packer *packer)
{
	const struct view *view = packer->view;

	if (!ranking_start(&packer->threads, view->catalog->threads.count))
		return false;
	array_for_each(stack, &view->stacks)
		packer->threads.ranks.items[view_entry(view, stack)->thread].total +=
			view_entry(view, stack)->samples;
	ranking_finish(&packer->threads, RANK_BY_TOTAL);
	return true;
}

static const struct view_stack *ranked_stack(const struct packer *packer, uint32_t number)
{
	return &packer->view->stacks.items[packer->stacks.ranks.items[number].id];
}

static bool put_in_order(struct packer *packer)
{
	const struct view *view = packer->view;

	if (!array_extend(&packer->lanes, view->catalog->threads.count) ||
	    !array_extend(&packer->codes, view->profile->entries.count) ||
	    !ranking_start(&packer->stacks, view->stacks.count))
		return false;
	for (size_t i = 0; i < packer->threads.ranks.count; i++)
		packer->lanes.items[packer->threads.ranks.items[i].id] = MIN(i, MAX_LANES - 1);
	for (size_t i = 0; i < view->stacks.count; i++)
		packer->stacks.ranks.items[i].total = view->stacks.items[i].weight;
	ranking_finish(&packer->stacks, RANK_BY_TOTAL);
	for (uint32_t number = 0; number < packer->stacks.ranks.count; number++) {
		const struct view_stack *stack = ranked_stack(packer, number);
		const struct profile_entry *entry = view_entry(view, stack);
		const uint64_t mean_sample = MAX(stack->weight / entry->samples, 1);
		const bool is_running = entry->state == STATE_RUNNING;

		packer->codes.items[stack->entry] =
			(struct stack_code){ number, packer->lanes.items[entry->thread], is_running,
					     is_running ? mean_sample
							: MIN(mean_sample, NS_PER_US) };
	}
	return true;
}

static json_t *name_lanes(const struct packer *packer)
{
	const struct catalog *catalog = packer->view->catalog;
	const size_t count = packer->threads.ranks.count;
	json_t *names = json_array();

	for (size_t i = 0; i < MIN(count, MAX_LANES); i++) {
		const struct thread *thread =
			catalog_thread(catalog, packer->threads.ranks.items[i].id);
		char name[256];

		if (count > MAX_LANES && i == MAX_LANES - 1)
			snprintf(name, sizeof(name), "%zu more threads", count - i);
		else
			snprintf(name, sizeof(name), "%.200s %u",
				 catalog_string(catalog, thread->comm), thread->tid);
		names = json_append(names, json_printable(name));
	}
	return names;
}

static json_t *describe_times(const struct packer *packer)
{
	const struct profile *profile = packer->view->profile;
	const uint64_t date = profile->run->start_epoch_time;

	/* The page shows the clock of the machine that made it, which is the one that --time takes.
	 */
	return json_pack(
		"{sf sf si so ss so so}", "start", (double)profile->span.from / NS_PER_SECOND,
		"sliceSeconds", (double)profile->timeline.slice_time / NS_PER_SECOND, "sliceCount",
		(int)profile->timeline.slice_count, "localStart",
		date ? json_real((double)date / NS_PER_SECOND + (double)clock_zone_offset(date))
		     : json_null(),
		"mode", run_mode_name(profile->run->mode), "stackCount",
		json_count(packer->stacks.ranks.count), "lanes", name_lanes(packer));
}

/* Threads that sleep weigh the same in every slice, so sleeps are counted and not weighed. */
static float heat_of(const struct packer *packer, const struct timeline_cell *cell)
{
	const struct stack_code *code = &packer->codes.items[cell->entry];

	if (!code->unit)
		return 0;
	if (packer->view->profile->run->mode == MODE_OFF_CPU)
		return (float)cell->samples;
	return code->is_running ? (float)view_weigh_cell(packer->view, cell).weight : 0;
}

/* How busy each lane was in each slice, so that the page can show it before it reads any cell. */
static bool write_heat(const struct packer *packer)
{
	const struct timeline *timeline = &packer->view->profile->timeline;
	const size_t count = MIN(packer->threads.ranks.count, MAX_LANES) * timeline->slice_count;
	AUTO_FREE float *heat = calloc(count, sizeof(*heat));
	float most = 1;

	if (!heat)
		return false;
	array_for_each(cell, &timeline->cells)
		heat[(size_t)packer->codes.items[cell->entry].lane * timeline->slice_count +
		     cell->first_slice] += heat_of(packer, cell);
	for (size_t i = 0; i < count; i++)
		most = MAX(most, heat[i]);
	for (size_t i = 0; i < count; i++)
		write_packed(packer->file, (uint64_t)ceilf(heat[i] / most * HOTTEST));
	return true;
}

static void write_stacks(const struct packer *packer)
{
	for (uint32_t number = 0; number < packer->stacks.ranks.count; number++) {
		const struct view_stack *stack = ranked_stack(packer, number);

		write_packed(packer->file, stack->node);
		write_packed(packer->file, packer->codes.items[stack->entry].lane);
		write_packed(packer->file, packer->codes.items[stack->entry].unit);
	}
}

static void write_cell(struct packer *packer, const struct timeline_cell *cell)
{
	struct stack_code *code = &packer->codes.items[cell->entry];
	const struct cell_weight weight = view_weigh_cell(packer->view, cell);
	const uint64_t units = (weight.weight + code->remainder + code->unit / 2) / code->unit;
	const uint64_t details = units * DETAIL_UNITS |
				 (weight.slice_count > 1 ? DETAIL_LENGTH : 0) |
				 (cell->first_slice != packer->slice ? DETAIL_SLICE : 0);

	code->remainder = (int64_t)(code->remainder + weight.weight - units * code->unit);
	packer->slice = cell->first_slice;
	write_packed(packer->file, 2 * (uint64_t)code->number + (details != DETAIL_UNITS));
	if (details != DETAIL_UNITS)
		write_packed(packer->file, details);
	if (details & DETAIL_SLICE)
		write_packed(packer->file, cell->first_slice);
	if (details & DETAIL_LENGTH)
		write_packed(packer->file, weight.slice_count);
}

/* A line begins with the slices that its cells cover, so that a reader can pass over it. */
static void write_line(struct packer *packer, const struct timeline_cell *cells, size_t count)
{
	uint32_t from = UINT32_MAX, until = 0;

	for (size_t i = 0; i < count; i++) {
		from = MIN(from, cells[i].first_slice);
		until = MAX(until, cells[i].first_slice + cells[i].slice_count);
	}
	fputc('\n', packer->file);
	write_packed(packer->file, from);
	write_packed(packer->file, until);
	packer->slice = from;
	for (size_t i = 0; i < count; i++)
		if (packer->codes.items[cells[i].entry].unit)
			write_cell(packer, &cells[i]);
}

static void write_cells(struct packer *packer)
{
	const struct timeline *timeline = &packer->view->profile->timeline;

	write_stacks(packer);
	for (size_t i = 0; i < timeline->cells.count; i += CELLS_IN_LINE)
		write_line(packer, &timeline->cells.items[i],
			   MIN(CELLS_IN_LINE, timeline->cells.count - i));
}

int html_times_write(FILE *file, const struct view *view, struct error *err)
{
	const struct timeline *timeline = &view->profile->timeline;
	AUTO(packer_deinit) struct packer packer = { file, view };
	struct json_stream stream = { file };

	if (timeline->slice_count < 2 || !timeline->options.tells_stacks_apart || !view->total)
		return 0;
	if (!rank_lanes(&packer) || !put_in_order(&packer))
		return error_no_memory(err);
	fputs("<script id=\"times\" type=\"application/json\">", file);
	json_stream_value(&stream, describe_times(&packer));
	fputs("</script>\n<script id=\"heat\" type=\"text/plain\">", file);
	if (!write_heat(&packer))
		return error_no_memory(err);
	fputs("</script>\n<script id=\"cells\" type=\"text/plain\">", file);
	write_cells(&packer);
	fputs("</script>\n", file);
	return json_stream_result(&stream, err);
}
