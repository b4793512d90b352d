#include "bench/results.h"

#include <math.h>

#include "output/json_stream.h"

static json_t *number(double value)
{
	return isfinite(value) ? json_real(round(value * 1000) / 1000) : json_null();
}

static json_t *estimate_json(const struct estimate *estimate)
{
	if (isnan(estimate->value))
		return json_null();
	return json_pack("{so so so sb}", "value", number(estimate->value), "low",
			 number(estimate->low), "high", number(estimate->high), "is_noise",
			 estimate_is_noise(estimate));
}

static json_t *method_json(enum method method, const struct method_figures *figures)
{
	static const char *const keys[FIGURE_COUNT] = {
		[FIGURE_SLOWDOWN] = "slowdown_percent",
		[FIGURE_TARGET] = "target_us",
		[FIGURE_STALL] = "stall_us",
		[FIGURE_PROFILER] = "profiler_us",
		[FIGURE_TOTAL] = "total_us",
		[FIGURE_BYTES] = "bytes",
	};
	json_t *object =
		json_pack("{ss so so so}", "name", method_name(method), "samples",
			  json_count(figures->samples), "complete", json_count(figures->complete),
			  "lost", json_count(figures->lost));

	for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
		object = json_put(object, keys[figure], estimate_json(&figures->of[figure]));
	return object;
}

static json_t *loads_json(const struct experiment *experiment, const struct figures *figures)
{
	json_t *loads = json_array();

	for (size_t i = 0; i < experiment->subjects.count; i++) {
		const char *name = subject_name(&experiment->subjects.items[i]);
		json_t *methods = json_array();

		for (enum method method = 0; method < METHOD_COUNT; method++)
			if (experiment->methods & METHOD_BIT(method))
				methods = json_append(
					methods,
					method_json(method, &figures->subjects[i].of[method]));
		loads = json_append(
			loads, json_pack("{so so}", "name", json_text(name), "methods", methods));
	}
	return loads;
}

int results_write_json(FILE *stream, const struct experiment *experiment,
		       const struct figures *figures, struct error *err)
{
	struct json_stream json = { stream };
	json_t *unavailable = json_object();

	for (enum method method = 0; method < METHOD_COUNT; method++)
		if (experiment->obstacles[method].code)
			unavailable = json_put(unavailable, method_name(method),
					       json_text(experiment->obstacles[method].message));

	json_t *results = json_pack("{sb ss so so so so so}", "is_emulated", cpu_is_emulated(),
				    "event", sampling_event(&experiment->sampling), "frequency",
				    json_count(experiment->sampling.frequency), "rounds",
				    json_count(experiment->rounds.count), "lbr_switch_ns",
				    estimate_json(&figures->switch_cost), "unavailable",
				    unavailable, "loads", loads_json(experiment, figures));

	json_stream_value(&json, results);
	fputc('\n', stream);
	return json_stream_result(&json, err);
}
