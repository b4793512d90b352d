#include "session/history.h"

#include <malloc.h>

#include "analysis/aggregate.h"
#include "base/clock.h"
#include "model/catalog_import.h"

#define CROWDED_MOMENTS (1U << 18)
#define MAX_MOMENTS (1U << 20)
/* Names come from symbols alone, so a new catalog is cheap, and the old one gets little room. */
#define RENEWAL_SLACK 30000

void history_init(struct history *history, struct session *session, const struct filter *filter)
{
	const uint64_t now = clock_now();

	*history = (struct history){ .session = session, .whole_since = now, .last_cut = now };
	profile_init(&history->profile, session_run(session), filter);
}

void history_deinit(struct history *history)
{
	profile_deinit(&history->profile);
	array_deinit(&history->moments);
	array_deinit(&history->newest_moments);
}

/* The moment that a crowded history can add this one to, or NULL. */
static struct moment *find_companion(const struct history *history, const struct moment *moment)
{
	const uint32_t index = history->newest_moments.items[moment->entry];

	if (history->moments.count < CROWDED_MOMENTS || index >= history->moments.count)
		return NULL;

	struct moment *newest = &history->moments.items[index];

	return newest->entry == moment->entry && newest->cut == moment->cut ? newest : NULL;
}

static int keep_sample(void *context, const struct sample *offered, struct error *err)
{
	struct history *history = context;
	struct profile *profile = &history->profile;
	struct sample sample = *offered;
	const int result = history->observer.take
				   ? history->observer.take(history->observer.context, offered, err)
				   : 0;

	if (result < 0 || !profile_admit(profile, &sample))
		return result;

	struct profile_entry *entry = profile_entry_for(profile, &sample);

	if (!entry || !array_extend(&history->newest_moments, profile->entries.count))
		return error_no_memory(err);

	const struct moment moment = {
		.cut = history->last_cut,
		.time = sample.time,
		.period = sample.period,
		.count = sample_count(&sample),
		.entry = table_index(&profile->entries, entry),
		.cpu = sample.cpu,
	};
	struct moment *companion = find_companion(history, &moment);

	if (companion) {
		companion->period += moment.period;
		companion->count += moment.count;
		companion->cpu = companion->cpu == moment.cpu ? moment.cpu : CPU_UNKNOWN;
		return 0;
	}
	history->newest_moments.items[moment.entry] = history->moments.count;
	return array_push(&history->moments, moment) ? 0 : error_no_memory(err);
}

int history_read(struct history *history, int timeout_ms, struct error *err)
{
	return session_read(history->session, timeout_ms,
			    &(struct sample_sink){ keep_sample, history }, err);
}

int history_cut(struct history *history, uint64_t *cut, struct error *err)
{
	const int result = session_flush_sleeps(history->session,
						&(struct sample_sink){ keep_sample, history }, err);
	const uint64_t now = clock_now();

	*cut = history->last_cut = MAX(now, history->last_cut + 1);
	return result;
}

void history_select(struct history *history, struct span span)
{
	struct profile *profile = &history->profile;

	history->selected = span;
	profile->first_time = profile->last_time = 0;
	table_for_each(struct profile_entry, entry, &profile->entries) {
		entry->samples = entry->period = 0;
		entry->period_varies = false;
	}
	array_for_each(moment, &history->moments) {
		if (!span_holds(span, moment))
			continue;

		const struct sample sample = history_sample(history, moment);

		profile_count(profile, table_at(&profile->entries, moment->entry), &sample);
	}
}

struct run history_run(const struct history *history)
{
	const struct profile *profile = &history->profile;
	struct run run = *profile->run;
	uint64_t start = history->selected.from;

	/* A sample arrives a little after it is taken. The span keeps its length. */
	if (profile->last_time)
		start = MIN(start, profile->first_time);
	if (run.start_epoch_time)
		run.start_epoch_time += start - run.start_time;
	run.start_time = start;
	run.end_time = start + (history->selected.until - history->selected.from);
	return run;
}

struct sample history_sample(const struct history *history, const struct moment *moment)
{
	const struct profile_entry *entry = profile_entry(&history->profile, moment->entry);
	struct sample sample = {
		.time = moment->time,
		.period = moment->period,
		.repeats = moment->count - 1,
		.event_type = entry->event_type,
		.thread = entry->thread,
		.stack = entry->stack,
		.cpu = moment->cpu,
		.precise_location = entry->precise_location,
		.waker = entry->waker,
		.waker_stack = entry->waker_stack,
		.state = entry->state,
		.flags = entry->flags,
	};

	memcpy(sample.lone_stacks, entry->lone_stacks, sizeof(sample.lone_stacks));
	return sample;
}

/* Makes new entries in another catalog for the moments. Entries that have none are left behind. */
static bool move_entries(struct history *history, const struct catalog *from, struct catalog *to)
{
	AUTO(catalog_import_deinit) struct catalog_import import = { .from = from, .to = to };
	AUTO(profile_deinit) struct profile moved;

	profile_init(&moved, history->profile.run, NULL);
	array_for_each(moment, &history->moments) {
		struct sample sample = history_sample(history, moment);
		const struct profile_entry *entry = catalog_import_sample(&import, &sample)
							    ? profile_entry_for(&moved, &sample)
							    : NULL;

		if (!entry)
			return false;
		moment->entry = table_index(&moved.entries, entry);
	}
	profile_reset(&history->profile);

	const struct table empty = history->profile.entries;

	history->profile.entries = moved.entries;
	moved.entries = empty;
	return true;
}

/* The session frees its old catalog at once, so what is kept waits in a third one. */
static int renew_catalog(struct history *history, struct error *err)
{
	struct session *session = history->session;
	int result = session_name(session, NAMED_BY_SYMBOL, err);

	if (result < 0)
		return result;

	struct catalog *shelter = catalog_new();

	if (!shelter || !move_entries(history, session_catalog(session), shelter))
		result = error_no_memory(err);
	else
		result = session_renew(session, RENEW_CATALOG, err);
	if (result >= 0 && !move_entries(history, shelter, session_catalog(session)))
		result = error_no_memory(err);
	if (result < 0)
		history->moments.count = 0; /* their entries are of no single catalog */
	catalog_free(shelter);
	array_deinit(&history->newest_moments);
	malloc_trim(0);
	history->kept_bulk =
		catalog_bulk(session_catalog(session)) + history->profile.entries.count;
	return result;
}

int history_forget(struct history *history, uint64_t oldest, struct span spared, struct error *err)
{
	struct moment *moments = history->moments.items;
	size_t kept = 0;

	if (history->moments.count > MAX_MOMENTS)
		oldest = MAX(oldest, moments[history->moments.count - MAX_MOMENTS].cut);
	history->whole_since = MAX(history->whole_since, oldest);
	array_for_each(moment, &history->moments)
		if (moment->cut >= oldest || span_holds(spared, moment))
			moments[kept++] = *moment;
	history->moments.count = kept;

	/* The profile's entries go with the catalog, so they take up room too. */
	const size_t room = 2 * history->kept_bulk + RENEWAL_SLACK;

	if (session_renewal_due(history->session, room - MIN(room, history->profile.entries.count)))
		return renew_catalog(history, err);
	return 0;
}
