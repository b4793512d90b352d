#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "capture/capture_state.h"

#define CHECK_INTERVAL (500 * NS_PER_MS)
#define CHECKS_PER_CPU_CHECK 10
/* A thread that lives for fewer periods than this loses a tenth of its samples or more. */
#define SHORT_LIFE_PERIODS 5

/* 0 where every event is a sample: no life is too short then, and a changeover would miss some. */
static uint64_t short_life(const struct capture *capture)
{
	const struct perf_event_attr *attr = &capture->plan.events.items[0].attr;

	if (!attr->freq && attr->sample_period == 1)
		return 0;
	return SHORT_LIFE_PERIODS * NS_PER_SECOND /
	       (attr->freq ? attr->sample_freq : DEFAULT_FREQUENCY);
}

static int watch_lifetimes(struct capture *capture, const struct event *event, struct error *err)
{
	__auto_type birth = &capture->recent_forks[event->tid % RECENT_FORKS];

	if (!capture->programs || !capture->events.samplers.count ||
	    capture->events.samples_cpu_wide)
		return 0;
	if (event->kind == EVENT_FORK) {
		birth->tid = event->tid;
		birth->time = event->time;
	} else if (birth->tid == event->tid && event->time - birth->time < short_life(capture)) {
		return event_set_sample_cpu_wide(&capture->events, err);
	}
	return 0;
}

static void probe_child(struct capture *capture, const struct event *event)
{
	struct error gone;

	if (event->kind == EVENT_EXIT) {
		if (!id_list_has(&capture->targets.pids, event->pid))
			programs_detach_uprobes(capture->programs, (int)event->pid);
		return;
	}
	programs_attach_uprobes(capture->programs, (int)event->pid, &gone);
	if (!capture->has_warned_of_children)
		log_notice(
			"with -p, a child gets its uprobes a moment after it starts, and its first hits are not counted");
	capture->has_warned_of_children = true;
}

static int follow_birth_or_death(struct capture *capture, const struct event *event,
				 struct error *err)
{
	if (event->pid == event->tid && probes_each_process(capture))
		probe_child(capture, event);
	if (event->pid == event->tid && event->kind == EVENT_EXIT &&
	    !capture->events.hears_cpu_wide)
		capture->recent_exits[event->pid % RECENT_FORKS] = event->pid;
	return watch_lifetimes(capture, event, err);
}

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
	    follow_birth_or_death(capture, event, err) < 0)
		return err->code;
	return sink->take(sink->context, event, err);
}

static int take_bpf_record(struct capture *capture, const struct queued_record *queued,
			   const struct event_sink *sink, struct error *err)
{
	const uint32_t cpu = ring_tag_cpu(queued->tag);
	struct event event;

	while (capture->decoders.count <= cpu)
		if (!array_push(&capture->decoders, (struct bpf_decoder){ 0 }))
			return error_no_memory(err);
	if (!bpf_decode(&capture->decoders.items[cpu], queued, &event) || capture->awaits_exec)
		return 0;
	if (event.kind != EVENT_SWITCH_IN) {
		if (event.sample.event_type >= capture->event_types.count ||
		    (capture->options->target.cpus && event.kind != EVENT_WAKING &&
		     !id_list_has(&capture->targets.chosen_cpus, cpu)))
			return 0;
		event.sample.event_type = capture->event_types.items[event.sample.event_type];
		event.sample.cpu = cpu;
	}
	return sink->take(sink->context, &event, err);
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

/* Events do not come back with their CPU. */
static void check_cpus(struct capture *capture)
{
	id_list *before = &capture->targets.online_cpus;
	AUTO_ARRAY id_list online = { 0 };
	struct error ignored;

	if (capture->has_warned_of_cpus || cpu_list_online(&online, &ignored) < 0 ||
	    (online.count == before->count &&
	     memcmp(online.items, before->items, online.count * sizeof(uint32_t)) == 0))
		return;
	capture->has_warned_of_cpus = true;
	log_notice(
		"CPUs have gone offline or come online: nothing more is recorded on those, until the next run");
}

/*
 * At the exec of a setuid program the kernel removes a thread's events, and reports that as its
 * exit.
 */
static int check_exits(struct capture *capture, struct error *err)
{
	for (size_t i = 0; i < RECENT_FORKS && !capture->has_warned_of_setuid; i++) {
		const uint32_t pid = capture->recent_exits[i];

		capture->recent_exits[i] = 0;
		if (!pid || !procfs_has_raised_privilege(pid))
			continue;
		capture->has_warned_of_setuid = true;
		log_notice(
			"process %u ran a setuid program, which the kernel detached from its events: %s",
			pid,
			capture->programs ? "its start is missing; -a would have it"
					  : "it is not sampled");
		if (capture->programs && !capture->events.samples_cpu_wide)
			return event_set_sample_cpu_wide(&capture->events, err);
	}
	return 0;
}

static int check_health(struct capture *capture, struct error *err)
{
	if (capture->run->end_time < capture->next_check)
		return 0;
	capture->next_check = capture->run->end_time + CHECK_INTERVAL;
	rule_loader_tidy(&capture->loader);
	if (capture->check_count++ % CHECKS_PER_CPU_CHECK == 0)
		check_cpus(capture);
	return check_exits(capture, err) ?: event_set_check_rivals(&capture->events, err);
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
	uint64_t wait = MIN((uint64_t)timeout_ms, CHECK_INTERVAL / NS_PER_MS) * NS_PER_MS;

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
		return deliver(capture, sink, err) ?: check_health(capture, err) ?: 1;
	if (capture->programs)
		programs_run(capture->programs, false);

	const int result = deliver(capture, sink, err);

	check_cpus(capture);
	event_set_settle_losses(&capture->events, capture->run->losses);
	event_set_stop_sampling(&capture->events);
	return result;
}
