#include "capture/plan.h"

#include <inttypes.h>
#include <stdio.h>

#include "capture/event_name.h"

#define LBR_SOURCES (SOURCE_BIT(SOURCE_LBR) | SOURCE_BIT(SOURCE_STITCH))

static int set_rate(struct perf_event_attr *attr, const struct capture_options *options,
		    struct error *err)
{
	if (!attr->sample_period) {
		attr->freq = !options->period;
		attr->sample_period = options->period ?: options->frequency ?: DEFAULT_FREQUENCY;
	}
	if (!attr->freq)
		return 0;

	const uint64_t limit = kernel_setting("perf_event_max_sample_rate", INT32_MAX);

	if (attr->sample_freq > limit && options->frequency)
		return error_set(
			err, -EINVAL,
			"%" PRIu64
			" Hz is more than kernel.perf_event_max_sample_rate allows; use at most %" PRIu64
			", or raise that setting",
			options->frequency, limit);
	attr->sample_freq = MIN(attr->sample_freq, limit);
	return 0;
}

/* Returns 0, or why it cannot be sampled. It leaves the kernel out if that is forbidden. */
static int try_event(const struct plan *plan, struct perf_event_attr *attr)
{
	struct perf_event_attr trial = *attr;

	trial.disabled = 1;

	const int result = pmu_try(&plan->pmus, &trial);

	if (result != -EACCES || attr->exclude_kernel || attr->exclude_user)
		return result;
	attr->exclude_kernel = attr->exclude_hv = 1;
	return try_event(plan, attr);
}

static int add_event(struct plan *plan, const struct capture_options *options, const char *name,
		     struct perf_event_attr attr, struct error *err)
{
	const bool is_clock =
		attr.type == PERF_TYPE_SOFTWARE && attr.config <= PERF_COUNT_SW_TASK_CLOCK;
	int result = set_rate(&attr, options, err);

	if (result < 0)
		return result;
	result = try_event(plan, &attr);
	if (result < 0)
		return perf_open_error(err, result, name);
	if (!array_push(&plan->events,
			(struct planned_event){ name, is_clock ? UNIT_NANOSECONDS : UNIT_EVENTS,
						attr }))
		return error_no_memory(err);
	return 0;
}

static int add_events(struct plan *plan, const struct capture_options *options, struct error *err)
{
	const struct perf_event_attr cycles = { PERF_TYPE_HARDWARE,
						.config = PERF_COUNT_HW_CPU_CYCLES };
	const struct perf_event_attr clock = { PERF_TYPE_SOFTWARE,
					       .config = PERF_COUNT_SW_CPU_CLOCK };

	if (options->mode == MODE_WALL)
		return add_event(plan, options, "cpu-clock", clock, err);
	array_for_each(name, &options->events) {
		struct perf_event_attr attr = { 0 };
		const int result = event_name_encode(*name, &attr, err)
					   ?: add_event(plan, options, *name, attr, err);

		if (result < 0)
			return result;
	}
	if (options->mode == MODE_OFF_CPU || options->events.count || options->probes.count)
		return 0;
	if (add_event(plan, options, "cycles", cycles, err) == 0)
		return 0;
	return add_event(plan, options, "cpu-clock", clock, err);
}

int plan_init(struct plan *plan, const struct capture_options *options, struct error *err)
{
	*plan = (struct plan){ .sources = options->no_stacks ? 0 : options->sources ?: UNWIND_SOURCES };
	pmu_set_read(&plan->pmus, PMU_FOLDER);

	const int result = add_events(plan, options, err);

	if (result < 0)
		return result;

	const char *obstacle = plan_has_lbr(plan) ? pmu_why_no_lbr(&plan->pmus) : NULL;

	if (obstacle && (options->sources & SOURCE_BIT(SOURCE_LBR)))
		return error_set(
			err, -EOPNOTSUPP,
			"--unwind names lbr, but there is no LBR to be had: %s; leave lbr out, or use --unwind auto",
			obstacle);

	const bool has_default_event = plan->events.count && !options->events.count;

	if (obstacle)
		snprintf(plan->fallback, sizeof(plan->fallback),
			 "no LBR (%s): falling back to %s%s.eh_frame and frame pointers", obstacle,
			 has_default_event ? plan->events.items[0].name : "",
			 has_default_event ? " with " : "");
	/* Only a stack that the LBR took through frameless code ever needs stitching. */
	if (obstacle || !plan_has_lbr(plan))
		plan->sources &= ~LBR_SOURCES;
	return 0;
}

void plan_deinit(struct plan *plan)
{
	array_deinit(&plan->events);
}
