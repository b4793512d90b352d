#include "analysis/aggregate.h"

#include <string.h>

void profile_init(struct profile *profile, const struct run *run, const struct filter *filter)
{
	*profile = (struct profile){
		.entries = TABLE_OF(struct profile_entry, input),
		.filter = filter,
		.run = run,
		.span = WHOLE_RUN,
	};
	timeline_init(&profile->timeline, (struct timeline_options){ 0 });
}

void profile_deinit(struct profile *profile)
{
	table_deinit(&profile->entries);
	array_deinit(&profile->moments);
	timeline_deinit(&profile->timeline);
}

void profile_reset(struct profile *profile)
{
	profile_deinit(profile);
	timeline_init(&profile->timeline, profile->timeline.options);
	profile->first_time = profile->last_time = profile->rejected = 0;
	profile->resets++;
}

struct profile_entry *profile_entry_for(struct profile *profile, const struct sample *sample)
{
	struct profile_entry key = {
		.stack = sample->stack,
		.thread = sample->thread,
		.event_type = sample->event_type,
		.precise_location = sample->precise_location,
		.waker = sample->waker,
		.waker_stack = sample->waker_stack,
		.state = sample->state,
		.flags = sample->flags,
		.input = profile->input,
	};

	memcpy(key.lone_stacks, sample->lone_stacks, sizeof(key.lone_stacks));
	return table_add(&profile->entries, &key, NULL);
}

static uint64_t start_time(const struct profile *profile)
{
	return profile->run->start_time ?: profile->origin;
}

bool profile_admit(struct profile *profile, struct sample *sample)
{
	const struct filter *filter = profile->filter;

	if (!profile->origin && filter)
		profile->span = time_range_resolve(&filter->time, profile->run->start_epoch_time);
	if (!profile->origin)
		profile->origin = sample->time;

	const bool passes =
		!filter || filter_admit_sample(filter, start_time(profile), profile->span, sample);

	profile->rejected += !passes;
	return passes;
}

void profile_count(struct profile *profile, struct profile_entry *entry,
		   const struct sample *sample)
{
	const uint64_t end = sample->time + (sample->state == STATE_RUNNING ? 0 : sample->period);
	const uint64_t count = sample_count(sample);
	const uint64_t period = count == 1 ? sample->period : sample->period / count;

	if (!profile->last_time || sample->time < profile->first_time)
		profile->first_time = sample->time;
	profile->last_time = MAX(profile->last_time, end);
	if (!entry->samples)
		entry->first_period = period;
	entry->period_varies |= period != entry->first_period;
	entry->samples += count;
	entry->period += sample->period;
	entry->period_squares += (double)period * (double)sample->period;
}

static uint64_t time_on_timeline(const struct profile *profile, uint64_t time)
{
	return time - MIN(time, start_time(profile) + profile->span.from);
}

static bool keep_time(struct profile *profile, uint32_t entry, const struct sample *sample)
{
	const struct profile_moment moment = { sample->time, sample->period, entry,
					       MIN(sample_count(sample), UINT32_MAX) };

	if ((profile->keeps_moments || (sample->flags & SAMPLE_IS_SPAN)) &&
	    !array_push(&profile->moments, moment))
		return false;
	/* Folded text has no times. */
	return !profile->timeline.options.max_slices || !sample->time ||
	       timeline_add(&profile->timeline, entry, sample,
			    time_on_timeline(profile, sample->time));
}

static int take_sample(void *context, const struct sample *offered, struct error *err)
{
	struct profile *profile = context;
	struct sample sample = *offered;

	if (!profile_admit(profile, &sample))
		return 0;

	struct profile_entry *entry = profile_entry_for(profile, &sample);

	if (!entry)
		return error_no_memory(err);
	profile_count(profile, entry, &sample);
	if (!keep_time(profile, table_index(&profile->entries, entry), &sample))
		return error_no_memory(err);
	return 0;
}

struct sample_sink profile_sink(struct profile *profile)
{
	return (struct sample_sink){ take_sample, profile };
}

int profile_finish(struct profile *profile, struct error *err)
{
	const uint64_t until = MIN(time_on_timeline(profile, profile->run->end_time),
				   profile->span.until - profile->span.from);

	if (profile->timeline.slice_count && !timeline_extend(&profile->timeline, until))
		return error_no_memory(err);
	return 0;
}
