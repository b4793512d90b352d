#include "analysis/timeline.h"

#include "base/clock.h"
#include "base/scope.h"

#define SHORTEST_SLICE (10 * NS_PER_MS)
/* With more cells than this, slices widen before they must, though not until they are few. */
#define CELL_BUDGET 12000000
#define FEW_SLICES 2000

struct first_entry {
	uint32_t thread, event_type, state;

	uint32_t entry; /* plus one */
};

/* Samples, and the stretch of time over which their period lies. */
struct stretch {
	uint32_t entry, samples;
	uint64_t from, until, period;
};

void timeline_init(struct timeline *timeline, struct timeline_options options)
{
	*timeline = (struct timeline){ .options = options,
				       .slice_time = SHORTEST_SLICE,
				       .first_entries = TABLE_OF(struct first_entry, state) };
}

void timeline_deinit(struct timeline *timeline)
{
	array_deinit(&timeline->cells);
	array_deinit(&timeline->tracks);
	table_deinit(&timeline->first_entries);
}

/* Samples come nearly in order, so an entry's last cell is the only one worth adding to. */
static bool add_cell(struct timeline *timeline, struct timeline_cell cell)
{
	struct timeline_track *track = &timeline->tracks.items[cell.entry];
	struct timeline_cell *last =
		track->last_cell ? &timeline->cells.items[track->last_cell - 1] : NULL;

	if (track->last_cell && last->first_slice == cell.first_slice &&
	    last->slice_count == cell.slice_count && last->samples <= UINT32_MAX - cell.samples) {
		last->samples += cell.samples;
		last->period += cell.period;
		return true;
	}
	if (!array_push(&timeline->cells, cell))
		return false;
	track->last_cell = timeline->cells.count;
	return true;
}

/* It makes up to three cells: the end of a slice, some whole slices, and the start of one. */
static bool add_stretch(struct timeline *timeline, struct stretch rest)
{
	const uint64_t slice_time = timeline->slice_time;

	while (rest.from < rest.until) {
		const uint64_t left = rest.until - rest.from, offset = rest.from % slice_time;
		const uint64_t count = offset || left < slice_time ? 1 : left / slice_time;
		const uint64_t time = MIN(left, count * slice_time - offset);
		const uint64_t period =
			time == left ? rest.period : (unsigned __int128)rest.period * time / left;

		if (!add_cell(timeline, (struct timeline_cell){ rest.entry, rest.from / slice_time,
								count, rest.samples, period }))
			return false;
		rest = (struct stretch){ rest.entry, 0, rest.from + time, rest.until,
					 rest.period - period };
	}
	return true;
}

/* Slices take 10, 20, 100, 200 ms and so on: round lengths, each a multiple of the one before. */
static bool widen_slices(struct timeline *timeline)
{
	const uint64_t old_time = timeline->slice_time;
	const size_t old_count = timeline->cells.count;
	AUTO_FREE struct timeline_cell *old = take_pointer(timeline->cells.items);
	uint64_t first_digit = old_time;

	while (first_digit >= 10)
		first_digit /= 10;

	const uint32_t factor = first_digit == 1 ? 2 : 5;

	timeline->slice_time *= factor;
	timeline->slice_count = howmany(timeline->slice_count, factor);
	timeline->cells.count = timeline->cells.capacity = 0;
	array_for_each(track, &timeline->tracks)
		track->last_cell = 0;
	for (size_t i = 0; i < old_count; i++) {
		const uint64_t from = old[i].first_slice * old_time;

		if (!add_stretch(timeline, (struct stretch){ old[i].entry, old[i].samples, from,
							     from + old[i].slice_count * old_time,
							     old[i].period }))
			return false;
	}
	return true;
}

/* A damaged file may hold any time. Half of the range leaves room for the sums made here. */
static uint64_t clamp_time(uint64_t time)
{
	return MIN(time, INT64_MAX / 2);
}

bool timeline_extend(struct timeline *timeline, uint64_t until)
{
	until = clamp_time(until);
	if (until <= timeline->slice_count * timeline->slice_time)
		return true;
	while (howmany(until, timeline->slice_time) > timeline->options.max_slices ||
	       (timeline->cells.count > CELL_BUDGET && timeline->slice_count > FEW_SLICES))
		if (!widen_slices(timeline))
			return false;
	timeline->slice_count = howmany(until, timeline->slice_time);
	return true;
}

static bool start_track(struct timeline *timeline, uint32_t entry, const struct sample *sample)
{
	const struct first_entry key = { sample->thread, sample->event_type, sample->state };

	if (!array_extend(&timeline->tracks, (size_t)entry + 1))
		return false;
	timeline->tracks.items[entry].counted_entry = entry + 1;
	if (timeline->options.tells_stacks_apart)
		return true;

	struct first_entry *first = table_add(&timeline->first_entries, &key, NULL);

	if (!first)
		return false;
	first->entry = first->entry ?: entry + 1;
	timeline->tracks.items[entry].counted_entry = first->entry;
	return true;
}

bool timeline_add(struct timeline *timeline, uint32_t entry, const struct sample *sample,
		  uint64_t time)
{
	const uint64_t length = sample->state == STATE_RUNNING ? 1 : MAX(sample->period, 1);
	const uint64_t until = clamp_time(clamp_time(time) + clamp_time(length));
	const bool has_track =
		entry < timeline->tracks.count && timeline->tracks.items[entry].counted_entry;

	if ((!has_track && !start_track(timeline, entry, sample)) ||
	    !timeline_extend(timeline, until))
		return false;
	return add_stretch(timeline,
			   (struct stretch){ timeline->tracks.items[entry].counted_entry - 1,
					     MIN(sample_count(sample), UINT32_MAX),
					     MIN(time, until - 1), until, sample->period });
}
