#include "capture/capture_watch.h"

#include <string.h>

#include "base/log.h"
#include "capture/capture_calls.h"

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
			"with %s, a child gets its uprobes a moment after it starts, and its first hits are not counted",
			capture->options->memory ? "--memory" : "-p");
	capture->has_warned_of_children = true;
}

int watch_birth_or_death(struct capture *capture, const struct event *event, struct error *err)
{
	if (event->pid == event->tid && probes_each_process(capture))
		probe_child(capture, event);
	if (event->pid == event->tid && event->kind == EVENT_EXIT &&
	    !capture->events.hears_cpu_wide)
		capture->recent_exits[event->pid % RECENT_FORKS] = event->pid;
	capture->has_new_exits |= event->pid == event->tid && event->kind == EVENT_EXIT;
	return watch_lifetimes(capture, event, err);
}

/* Events do not come back with their CPU. */
void watch_cpus(struct capture *capture)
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

/* When a thread runs a setuid program, the kernel removes its events and reports an exit. */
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

int watch_health(struct capture *capture, struct error *err)
{
	if (capture->run->end_time < capture->next_check)
		return 0;
	capture->next_check = capture->run->end_time + WATCH_INTERVAL;
	rule_loader_tidy(&capture->loader);
	calls_tidy(capture);
	if (capture->check_count++ % CHECKS_PER_CPU_CHECK == 0) {
		watch_cpus(capture);
		plan_follow_rate_limit(&capture->plan);
	}
	return check_exits(capture, err) ?: event_set_check_rivals(&capture->events, err);
}
