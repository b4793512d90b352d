/* Waits for records, and hands them on as events. */
#include <poll.h>

#include "base/clock.h"
#include "base/log.h"
#include "capture/capture_calls.h"
#include "capture/capture_watch.h"
#include "capture/sleepers.h"

/* Sideband from whole CPUs tells of every process. A fork is reported before BPF hears of it. */
static bool concerns_target(const struct capture *capture, const struct event *event)
{
	if (!capture->events.hears_cpu_wide || event->kind == EVENT_LOST)
		return true;
	if (capture_is_system_wide(capture))
		return event->pid;
	return programs_is_target(capture->programs,
				  event->kind == EVENT_FORK ? event->other.pid : event->pid);
}

static int take_perf_record(struct capture *capture, const struct queued_record *queued,
			    const struct event_sink *sink, struct error *err)
{
	struct perf_record record;
	struct event *event = &record.event;

	if (((const struct perf_event_header *)queued->bytes)->type == RING_OVERFLOW)
		return sink->take(sink->context,
				  &(struct event){ EVENT_LOST, .time = queued->time,
						   .lost.kind = LOSS_SIDEBAND },
				  err);
	if (perf_record_parse(&capture->events.layouts[ring_tag_group(queued->tag)], queued->bytes,
			      &record) != PERF_YIELDS_EVENT ||
	    !concerns_target(capture, event))
		return 0;
	if (event->kind == EVENT_SAMPLE) {
		if (event->time < capture->run->start_time)
			return 0;
		event->sample.event_type = capture->event_types.items[event->sample.event_type];
	}
	if (event->kind == EVENT_EXEC || event->kind == EVENT_EXIT || event->kind == EVENT_LOST)
		capture->awaits_exec = false;
	if ((event->kind == EVENT_FORK || event->kind == EVENT_EXIT) &&
	    watch_birth_or_death(capture, event, err) < 0)
		return err->code;
	return sink->take(sink->context, event, err);
}

static int take_decoded(struct capture *capture, struct bpf_decoder *decoder, const void *record,
			const struct event_sink *sink, struct error *err)
{
	struct event event;

	if (!bpf_decode(decoder, record, &event) || capture->awaits_exec)
		return 0;
	if (event.kind != EVENT_SWITCH_IN && event.kind != EVENT_RUNTIME_NOTE &&
	    event.kind != EVENT_FREE) {
		if (event.sample.event_type >= capture->event_types.count ||
		    (capture->options->target.cpus && event.kind != EVENT_WAKING &&
		     !id_list_has(&capture->targets.chosen_cpus, event.sample.cpu)))
			return 0;
		event.sample.event_type = capture->event_types.items[event.sample.event_type];
	}
	return sink->take(sink->context, &event, err);
}

static int take_bpf_record(struct capture *capture, const struct queued_record *queued,
			   const struct event_sink *sink, struct error *err)
{
	const uint32_t cpu = ring_tag_cpu(queued->tag);
	const struct switch_in_record *first = queued->bytes;

	while (capture->decoders.count <= cpu)
		if (!array_push(&capture->decoders,
				(struct bpf_decoder){ .cpu = capture->decoders.count }))
			return error_no_memory(err);

	struct bpf_decoder *decoder = &capture->decoders.items[cpu];
	const int result = take_decoded(capture, decoder, first, sink, err);

	if (result < 0 || first->head.kind != RECORD_SWITCH)
		return result;
	return take_decoded(capture, decoder, first + 1, sink, err);
}

static void count_losses(struct capture *capture, uint64_t unqueued)
{
	uint64_t *losses = capture->run->losses;

	losses[LOSS_NO_MEMORY] += unqueued - capture->counted_unqueued;
	capture->counted_unqueued = unqueued;
	if (!capture->programs)
		return;

	const struct counters now = programs_counters(capture->programs);

	losses[LOSS_BUFFER_FULL] += now.buffer_full - capture->counted.buffer_full;
	losses[LOSS_BUSY] += now.busy - capture->counted.busy;
	losses[LOSS_SIDEBAND] += now.dropped_wakers - capture->counted.dropped_wakers;
	losses[LOSS_THROTTLED] += now.throttled - capture->counted.throttled;
	capture->counted = now;
	if (now.foreign_filter && !capture->has_warned_of_filter) {
		capture->has_warned_of_filter = true;
		log_notice(
			"another profiler's branch filter is emptying the LBR: going on with the other sources");
	}
}

/*
 * A record that is written late cannot be overtaken by one that depends on it: a mapping is
 * reported before its code can run. So all up to a time taken before the rings are emptied may go.
 */
static int deliver(struct capture *capture, const struct event_sink *sink, struct error *err)
{
	struct queued_record record;

	capture->run->end_time = clock_now();
	count_losses(capture, rings_collect(capture->rings));
	while (rings_pop(capture->rings, capture->run->end_time, &record)) {
		const int result = ring_tag_group(record.tag) == capture->bpf_group
					   ? take_bpf_record(capture, &record, sink, err)
					   : take_perf_record(capture, &record, sink, err);

		if (result < 0)
			return result;
	}
	return 0;
}

int capture_describe_sleeps(struct capture *capture, const struct event_sink *sink,
			    struct error *err)
{
	if (!capture->programs || !programs_defer_sleeps(capture->programs) || capture->awaits_exec)
		return 0;

	const uint64_t now = capture->run->end_time;
	const struct sleep_starts starts = { capture->last_described_start + 1,
					     now - MIN(now, shortest_whole_sleep(
								    capture->options->sleeps)) };

	capture->last_described_start = starts.last;
	return sleepers_describe(
		capture->programs, &capture->runtimes, starts,
		&(struct event){ .time = now, .sample.event_type = capture->event_types.items[0] },
		sink, err);
}

/* Returns whether the run has come to its end. */
static bool wait_for_work(struct capture *capture, int timeout_ms)
{
	const uint64_t duration = capture->options->duration,
		       deadline = capture->run->start_time + duration;
	struct pollfd fds[] = {
		{ capture->targets.ending_fd, POLLIN },
		{ capture->programs ? programs_doorbell_fd(capture->programs) : -1, POLLIN },
		{ rings_wakeup_fd(capture->rings), POLLIN },
	};
	uint64_t wait = MIN((uint64_t)timeout_ms, WATCH_INTERVAL / NS_PER_MS) * NS_PER_MS;

	if (duration)
		wait = MIN(wait, deadline - MIN(clock_now(), deadline));
	ppoll(fds, COUNT_OF(fds), &(struct timespec){ .tv_nsec = (long)wait }, NULL);
	if (fds[1].revents)
		programs_answer_doorbell(capture->programs);
	return (fds[0].revents && targets_have_ended(&capture->targets)) ||
	       (duration && clock_now() >= deadline);
}

int capture_read(struct capture *capture, int timeout_ms, const volatile sig_atomic_t *must_stop,
		 const struct event_sink *sink, struct error *err)
{
	const bool is_last = *must_stop || wait_for_work(capture, timeout_ms) || *must_stop;

	if (!is_last)
		return deliver(capture, sink, err) ?: watch_health(capture, err) ?: 1;
	/* Once the programs have stopped, a deferred sleep that ends takes its stack with it. */
	if (capture->programs && programs_defer_sleeps(capture->programs) &&
	    (deliver(capture, sink, err) < 0 || capture_describe_sleeps(capture, sink, err) < 0))
		return err->code;
	if (capture->programs)
		programs_run(capture->programs, false);

	const int result = deliver(capture, sink, err);

	watch_cpus(capture);
	plan_follow_rate_limit(&capture->plan);
	calls_settle(capture);
	event_set_settle_losses(&capture->events, capture->run->losses);
	event_set_stop_sampling(&capture->events);
	return result;
}
