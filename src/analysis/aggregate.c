#include "analysis/aggregate.h"

#include <string.h>

void profile_init(struct profile *profile, const struct run *run, const struct filter *filter)
{
	*profile = (struct profile){
		.entries = TABLE_OF(struct profile_entry, flags),
		.filter = filter,
		.run = run,
	};
}

void profile_deinit(struct profile *profile)
{
	table_deinit(&profile->entries);
	array_deinit(&profile->timeline);
}

void profile_reset(struct profile *profile)
{
	profile_deinit(profile);
	profile->first_time = profile->last_time = 0;
	profile->resets++;
}

static struct profile_entry *find_entry(struct profile *profile, const struct sample *sample)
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
	};

	memcpy(key.lone_stacks, sample->lone_stacks, sizeof(key.lone_stacks));
	return table_add(&profile->entries, &key, NULL);
}

static int add_sample(struct profile *profile, const struct sample *sample, struct error *err)
{
	const uint64_t end = sample->time + (sample->state == STATE_RUNNING ? 0 : sample->period);

	if (!profile->entries.count || sample->time < profile->first_time)
		profile->first_time = sample->time;
	profile->last_time = MAX(profile->last_time, end);

	struct profile_entry *entry = find_entry(profile, sample);

	if (!entry)
		return error_no_memory(err);
	if (!entry->samples)
		entry->first_period = sample->period;
	entry->period_varies |= sample->period != entry->first_period;
	entry->samples++;
	entry->period += sample->period;
	if (profile->keeps_timeline &&
	    !array_push(&profile->timeline,
			(struct profile_moment){ sample->time, sample->period,
						 table_index(&profile->entries, entry) }))
		return error_no_memory(err);
	return 0;
}

static int take_sample(void *context, const struct sample *sample, struct error *err)
{
	struct profile *profile = context;
	struct sample admitted = *sample;

	if (!profile->origin)
		profile->origin = sample->time;

	const uint64_t start =
		profile->run->start_time ? profile->run->start_time : profile->origin;

	if (profile->filter && !filter_admit_sample(profile->filter, start, &admitted))
		return 0;
	return add_sample(profile, &admitted, err);
}

struct sample_sink profile_sink(struct profile *profile)
{
	return (struct sample_sink){ take_sample, profile };
}
