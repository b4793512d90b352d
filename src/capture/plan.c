#include "capture/plan.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "capture/event_name.h"

#define LBR_SOURCES (SOURCE_BIT(SOURCE_LBR) | SOURCE_BIT(SOURCE_STITCH))
/* What kernel.perf_event_max_sample_rate is at boot. */
#define USUAL_RATE_LIMIT 100000

static int set_rate(struct perf_event_attr *attr, const struct capture_options *options,
		    struct error *err)
{
	const uint64_t limit = perf_rate_limit();

	if (!attr->sample_period) {
		attr->freq = !options->period;
		attr->sample_period = options->period ?: options->frequency ?: DEFAULT_FREQUENCY;
	}
	if (attr->freq && attr->sample_freq > MAX(limit, USUAL_RATE_LIMIT))
		return error_set(
			err, -EINVAL,
			"%" PRIu64
			" Hz is more than kernel.perf_event_max_sample_rate allows; use at most %" PRIu64
			", or raise that setting",
			(uint64_t)attr->sample_freq, limit);
	return 0;
}

void plan_follow_rate_limit(struct plan *plan)
{
	const uint64_t limit = perf_rate_limit();
	uint64_t asked = 0;

	array_for_each(event, &plan->events) {
		if (!event->attr.freq || event->attr.sample_freq <= limit)
			continue;
		asked = MAX(asked, event->attr.sample_freq);
		event->attr.sample_freq = limit;
	}
	if (asked)
		log_notice(
			"kernel.perf_event_max_sample_rate has been lowered, so the rate is %" PRIu64
			" Hz and not %" PRIu64 "; raise that setting to get more",
			limit, asked);
}

/* Forgets the kinds of core that refuse the event. One that has it is enough. */
static int try_kinds(const struct pmu_set *pmus, struct planned_event *event)
{
	struct perf_event_attr trial = event->attr;
	struct event_codes accepted = event->codes;
	int refusal = 0;

	trial.disabled = 1;
	if (!event_codes_count(&event->codes))
		return pmu_try(pmus, &trial);
	for (size_t i = 0; i < pmus->kind_count; i++) {
		struct event_code *code = &accepted.by_kind[i];
		const struct perf_event_attr attr = event_code_apply(code, trial);
		const int result = code->exists ? pmu_try(pmus, &attr) : 0;

		code->exists &= result == 0;
		refusal = refusal ?: result;
	}
	if (!event_codes_count(&accepted))
		return refusal;
	event->codes = accepted;
	return 0;
}

/* Returns 0, or why it cannot be sampled. It leaves the kernel out if that is forbidden. */
static int try_event(const struct plan *plan, struct planned_event *event)
{
	const int result = try_kinds(&plan->pmus, event);

	if (result != -EACCES || event->attr.exclude_kernel || event->attr.exclude_user)
		return result;
	event->attr.exclude_kernel = event->attr.exclude_hv = 1;
	return try_event(plan, event);
}

/* A profile that lacks some cores looks whole, so the user must hear of it. */
static void tell_of_missed_cores(const struct pmu_set *pmus, const struct planned_event *event)
{
	AUTO_ARRAY id_list online = { 0 };
	struct error ignored;
	size_t described = 0;

	if (!event_codes_count(&event->codes))
		return;
	for (size_t i = 0; i < pmus->kind_count; i++) {
		const struct core_kind *kind = &pmus->kinds[i];

		described += CPU_COUNT(&kind->cpus);
		if (!event->codes.by_kind[i].exists && !strchr(event->name, '/'))
			log_notice(
				"%s is not sampled on the %s, which lack it or number it otherwise; -e %s/EVENT/ adds one of theirs",
				event->name, kind->name, kind->pmu);
	}
	if (cpu_list_online(&online, &ignored) == 0 && described < online.count)
		log_notice(
			"%s is not sampled on %zu of the %zu CPUs: a type or cpus file in " PMU_FOLDER
			"/cpu_* is empty or missing",
			event->name, online.count - described, (size_t)online.count);
}

static int add_event(struct plan *plan, const struct capture_options *options,
		     struct planned_event event, struct error *err)
{
	const bool is_clock = event.attr.type == PERF_TYPE_SOFTWARE &&
			      event.attr.config <= PERF_COUNT_SW_TASK_CLOCK;
	int result = set_rate(&event.attr, options, err);

	if (result < 0)
		return result;
	event.unit = is_clock ? UNIT_NANOSECONDS : UNIT_EVENTS;
	result = try_event(plan, &event);
	/* This is how the driver's table says that the CPU has no such counter. */
	if (result == -EINVAL && event.attr.type == PERF_TYPE_HW_CACHE)
		return error_set(err, result, "no core of this CPU has the event %s", event.name);
	if (result < 0)
		return perf_open_error(err, result, event.name);
	tell_of_missed_cores(&plan->pmus, &event);
	return array_push(&plan->events, event) ? 0 : error_no_memory(err);
}

/* Samples are told apart by their event's name, so one that is given twice would count double. */
static bool has_event(const struct plan *plan, const char *name)
{
	array_for_each(event, &plan->events)
		if (strcmp(event->name, name) == 0)
			return true;
	return false;
}

static int add_events(struct plan *plan, const struct capture_options *options, struct error *err)
{
	const struct planned_event clock = {
		"cpu-clock", .attr = { PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK }
	};
	struct planned_event cycles = { "cycles", .attr = { PERF_TYPE_HARDWARE,
							    .config = PERF_COUNT_HW_CPU_CYCLES } };

	if (options->mode == MODE_WALL)
		return add_event(plan, options, clock, err);
	array_for_each(name, &options->events) {
		struct planned_event event = { *name };

		if (has_event(plan, *name))
			continue;
		if (event_name_encode(*name, &plan->pmus, &event.attr, &event.codes, err) < 0 ||
		    add_event(plan, options, event, err) < 0)
			return err->code;
	}
	if (options->mode == MODE_OFF_CPU || options->events.count || options->probes.count ||
	    options->memory)
		return 0;
	cycles.codes = pmu_set_generic_codes(&plan->pmus, &cycles.attr);
	if (add_event(plan, options, cycles, err) == 0)
		return 0;
	return add_event(plan, options, clock, err);
}

int plan_drop_lbr(struct plan *plan, const struct capture_options *options, const char *obstacle,
		  struct error *err)
{
	const bool has_default_event = plan->events.count && !options->events.count;

	if (options->sources & SOURCE_BIT(SOURCE_LBR))
		return error_set(
			err, -EOPNOTSUPP,
			"--unwind names lbr, but there is no LBR to be had: %s; leave lbr out, or use --unwind auto",
			obstacle);
	snprintf(plan->fallback, sizeof(plan->fallback),
		 "no LBR (%s): falling back to %s%s.eh_frame and frame pointers", obstacle,
		 has_default_event ? plan->events.items[0].name : "",
		 has_default_event ? " with " : "");
	plan->sources &= ~LBR_SOURCES;
	return 0;
}

static int check_branch_hardware(const struct plan *plan, struct error *err)
{
	const char *obstacle = pmu_why_no_branches(&plan->pmus);

	if (obstacle)
		return error_set(err, -EOPNOTSUPP,
				 "--branches needs Intel's LBR or AMD's LbrExtV2, but %s",
				 obstacle);
	if (__builtin_cpu_is("amd"))
		log_notice(
			"--branches is untried on AMD CPUs: check it against `perf record -j any,u`");
	return 0;
}

static int add_branches(struct plan *plan, struct error *err)
{
	bool has_any = false;

	plan->sources &= ~LBR_SOURCES;
	array_for_each(event, &plan->events) {
		if (!pmu_counts(&event->attr))
			continue;
		event->attr.branch_sample_type = LBR_ALL_BRANCHES;
		has_any = true;
	}
	if (has_any)
		return 0;
	return error_usage(err, "--branches needs a hardware event, such as cycles, and not %s",
			   plan->events.count ? plan->events.items[0].name : "only probes");
}

int plan_init(struct plan *plan, const struct capture_options *options, struct error *err)
{
	*plan = (struct plan){ .sources = options->no_stacks ? 0 : options->sources ?: UNWIND_SOURCES };
	pmu_set_read(&plan->pmus, PMU_FOLDER);
	if ((options->branches && check_branch_hardware(plan, err) < 0) ||
	    add_events(plan, options, err) < 0 ||
	    (options->branches && add_branches(plan, err) < 0))
		return err->code;
	plan_follow_rate_limit(plan);
	/* Only a stack that the LBR took through frameless code ever needs stitching. */
	if (!plan_has_lbr(plan))
		plan->sources &= ~LBR_SOURCES;

	const char *obstacle = plan_has_lbr(plan) ? pmu_why_no_lbr(&plan->pmus) : NULL;

	return obstacle ? plan_drop_lbr(plan, options, obstacle, err) : 0;
}

void plan_deinit(struct plan *plan)
{
	array_deinit(&plan->events);
}
