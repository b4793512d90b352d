#include "resolve/sleeps.h"

/* A thread keeps its entry between sleeps, since it will soon sleep again. */
struct sleep {
	uint32_t tid;
	uint32_t switch_count;
	bool is_under_way;
	uint64_t start; /* the sample's own time moves on with each flush */
	uint64_t cpu_time;
	uint64_t weight; /* if BPF has weighed it already */
	struct sample sample;
};

void sleeps_init(struct sleeps *sleeps, struct sleep_filter filter, uint64_t *unpaired)
{
	*sleeps = (struct sleeps){ TABLE_OF(struct sleep, tid), filter, .unpaired = unpaired };
}

void sleeps_deinit(struct sleeps *sleeps)
{
	table_deinit(&sleeps->by_thread);
}

static bool is_later(const struct event *event, const struct sleep *sleep)
{
	return (int32_t)(event->switch_count - sleep->switch_count) > 0;
}

struct sample *sleeps_find(struct sleeps *sleeps, uint32_t tid)
{
	struct sleep *sleep = table_find(&sleeps->by_thread, &tid);

	return sleep && sleep->is_under_way ? &sleep->sample : NULL;
}

static int hand_over(struct sleep *sleep, uint64_t time, uint64_t weight,
		     const struct sample_sink *sink, struct error *err)
{
	sleep->sample.period = weight;

	const int result = sink->take(sink->context, &sleep->sample, err);

	sleep->sample.time = time;
	return result;
}

static bool is_kept_whole(const struct sleeps *sleeps, const struct sleep *sleep, uint64_t time)
{
	return time - sleep->start >= shortest_whole_sleep(sleeps->filter);
}

static int end_at(struct sleeps *sleeps, struct sleep *sleep, uint64_t time,
		  const struct sample_sink *sink, struct error *err)
{
	sleep->is_under_way = false;
	if (time < sleep->sample.time)
		return 0;
	if (is_kept_whole(sleeps, sleep, time))
		return hand_over(sleep, time, time - sleep->sample.time, sink, err);

	const uint64_t weight =
		sleep->weight ?: weigh_sleep(sleeps->filter, &sleeps->ruler, time - sleep->start);

	return weight ? hand_over(sleep, time, weight, sink, err) : 0;
}

int sleeps_begin(struct sleeps *sleeps, const struct event *switch_out, const struct sample *sample,
		 const struct sample_sink *sink, struct error *err)
{
	struct sleep *sleep = table_add(&sleeps->by_thread, &switch_out->tid, NULL);
	const uint64_t cpu_time = switch_out->sample.cpu_time;
	const uint64_t start = switch_out->sample.sleep.start ?: switch_out->time;
	uint64_t uncounted_from = start;
	int result = 0;

	if (!sleep)
		return error_no_memory(err);
	if (sleep->is_under_way && switch_out->switch_count == sleep->switch_count) {
		/* It was found under way, and is now reported by BPF too. */
		uncounted_from = MAX(start, sleep->sample.time);
	} else if (sleep->is_under_way && sleep->cpu_time && cpu_time &&
		   switch_out->switch_count == sleep->switch_count + 1) {
		/* Its end was missed, but the thread's own CPU time tells when it came back. */
		result = end_at(sleeps, sleep,
				MAX(start - (cpu_time - sleep->cpu_time), sleep->sample.time), sink,
				err);
	} else if (sleep->is_under_way && is_later(switch_out, sleep)) {
		++*sleeps->unpaired;
	}
	*sleep = (struct sleep){ switch_out->tid, switch_out->switch_count,	   true,   start,
				 cpu_time,	  switch_out->sample.sleep.weight, *sample };
	sleep->sample.time = uncounted_from;
	return result;
}

int sleeps_end(struct sleeps *sleeps, const struct event *switch_in, const struct sample_sink *sink,
	       struct error *err)
{
	struct sleep *sleep = table_find(&sleeps->by_thread, &switch_in->tid);

	if (!sleep || !sleep->is_under_way)
		return 0;
	if (switch_in->switch_count == sleep->switch_count)
		return end_at(sleeps, sleep, switch_in->time, sink, err);
	if (is_later(switch_in, sleep)) {
		sleep->is_under_way = false;
		++*sleeps->unpaired;
	}
	return 0;
}

void sleeps_forget_thread(struct sleeps *sleeps, uint32_t tid)
{
	struct sleep *sleep = table_find(&sleeps->by_thread, &tid);

	if (sleep) {
		*sleeps->unpaired += sleep->is_under_way;
		table_remove(&sleeps->by_thread, sleep);
	}
}

int sleeps_flush(struct sleeps *sleeps, uint64_t time, const struct sample_sink *sink,
		 struct error *err)
{
	table_for_each(struct sleep, sleep, &sleeps->by_thread) {
		if (sleep->is_under_way && time > sleep->sample.time &&
		    is_kept_whole(sleeps, sleep, time) &&
		    hand_over(sleep, time, time - sleep->sample.time, sink, err) < 0)
			return err->code;
	}
	return 0;
}

bool sleeps_move(struct sleeps *sleeps, struct catalog_import *import)
{
	table_for_each(struct sleep, sleep, &sleeps->by_thread)
		if (sleep->is_under_way && !catalog_import_sample(import, &sleep->sample))
			return false;
	return true;
}
