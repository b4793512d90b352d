#include "base/scope.h"
#include "output/compare_report.h"
#include "output/json_stream.h"
#include "output/wording.h"

#define FORMAT_VERSION 1

static const char *const method_ids[METHOD_COUNT] = {
	[LONE_LBR] = "lbr",   [LONE_FP] = "fp",		  [LONE_CFI] = "cfi",
	[LONE_CODE] = "code", [METHOD_MERGED] = "merged",
};

static const char *const verdict_ids[VERDICT_COUNT] = {
	[VERDICT_AGREES] = "agrees",	       [VERDICT_UNCONFIRMED] = "unconfirmed",
	[VERDICT_STOPS_SHORT] = "stops_short", [VERDICT_SKIPS_CALLER] = "skips_caller",
	[VERDICT_FALSE_FRAME] = "false_frame",
};

static json_t *describe_score(const struct comparison *comparison, const struct method_score *score)
{
	const struct view *view = comparison->view;
	json_t *object = json_pack("{sb}", "available", score->is_available);

	if (!score->is_available)
		return object;
	object = json_put(object, "complete", json_weight(view, score->complete));
	object = json_put(object, "reaches_main", json_weight(view, score->reaches_main));
	object = json_put(
		object, "mean_depth",
		json_real(comparison->weight ? score->depth / (double)comparison->weight : 0));
	for (int verdict = 0; verdict < VERDICT_COUNT; verdict++)
		object = json_put(object, verdict_ids[verdict],
				  json_weight(view, score->verdicts[verdict]));
	return object;
}

static json_t *describe_function(const struct view *view, const struct rank *rank)
{
	const struct function *function = catalog_function(view->catalog, rank->id);

	return json_pack("{so so so}", "name",
			 json_text(catalog_string(view->catalog, function->name)), "library",
			 json_text(catalog_module_name(view->catalog, function->module)), "weight",
			 json_weight(view, rank->total));
}

static json_t *describe_flaws(const struct comparison *comparison)
{
	static const char *const ids[] = {
		[FLAW_MISSING] = "missing", [FLAW_FALSE] = "false", [FLAW_UNKNOWN] = "either"
	};
	json_t *functions = json_array();

	array_for_each(rank, &comparison->flawed.ranks)
		functions = json_append(
			functions, json_put(describe_function(comparison->view, rank), "flaw",
					    json_string(ids[comparison->flaws.items[rank->id]])));
	return functions;
}

static json_t *describe_referee(const struct comparison *comparison)
{
	return json_pack("{so so}", "agrees",
			 json_weight(comparison->view, comparison->code_agrees), "contradicts",
			 json_weight(comparison->view, comparison->code_contradicts));
}

static json_t *describe_breakers(const struct comparison *comparison)
{
	const struct view *view = comparison->view;
	const struct catalog *catalog = view->catalog;
	json_t *functions = json_array(), *libraries = json_array();

	array_for_each(rank, &comparison->breakers.ranks)
		functions = json_append(functions, describe_function(view, rank));
	array_for_each(rank, &comparison->breaker_modules.ranks)
		libraries = json_append(
			libraries,
			json_pack("{so so so}", "library",
				  json_text(catalog_module_name(catalog, rank->id)), "path",
				  json_text(catalog_string(
					  catalog, catalog_module(catalog, rank->id)->path)),
				  "weight", json_weight(view, rank->total)));
	return json_pack("{so so}", "libraries", libraries, "functions", functions);
}

/* Root first. */
static json_t *list_frames(const struct view *view, struct view_path *path, uint32_t node)
{
	json_t *frames = view_path_trace(path, view, node) ? json_array() : NULL;

	for (size_t i = path->nodes.count; i--;) {
		const struct label *label = view_node_label(view, path->nodes.items[i]);

		if (label->kind != LABEL_GROUP)
			frames = json_append(frames, json_text(label->name));
	}
	return frames;
}

static json_t *describe_contrast(const struct comparison *comparison,
				 const struct contrast *contrast, struct view_path *path)
{
	const struct view *view = comparison->view;
	const struct thread *thread = catalog_thread(
		view->catalog, profile_entry(view->profile, contrast->entry)->thread);
	json_t *object = json_pack("{so so}", "weight", json_weight(view, contrast->weight), "comm",
				   json_text(catalog_string(view->catalog, thread->comm)));

	for (int method = 0; method < METHOD_COUNT; method++)
		if (comparison->scores[method].is_available)
			object = json_put(
				object, method_ids[method],
				json_pack("{ss so}", "verdict",
					  verdict_ids[contrast->verdicts[method]], "frames",
					  list_frames(view, path, contrast->nodes[method])));
	return object;
}

int comparison_write_json(FILE *file, const struct comparison *comparison, struct error *err)
{
	const struct view *view = comparison->view;
	AUTO(view_path_deinit) struct view_path path = { 0 };
	struct json_stream stream = { file };
	json_t *methods = json_object();

	for (int method = 0; method < METHOD_COUNT; method++)
		methods = json_put(methods, method_ids[method],
				   describe_score(comparison, &comparison->scores[method]));
	json_stream_open(&stream,
			 json_pack("{si so so so ss so so so so so so}", "version", FORMAT_VERSION,
				   "samples", json_count(comparison->samples), "lost",
				   json_count(run_lost_samples(view->profile->run)), "lbr_depth",
				   json_count(view->profile->run->lbr_depth), "unit",
				   weight_unit_name(view->unit), "weight",
				   json_weight(view, comparison->weight), "with_main",
				   json_weight(view, comparison->with_main), "methods", methods,
				   "breakers", describe_breakers(comparison), "code_against_lbr",
				   describe_referee(comparison), "unwind_flaws",
				   describe_flaws(comparison)));
	fputs(",\n\"stacks\": [", file);
	for (size_t i = 0; i < comparison->contrasts.count; i++) {
		json_stream_item(&stream, i);
		json_stream_value(
			&stream,
			describe_contrast(comparison, &comparison->contrasts.items[i], &path));
	}
	fputs("]}\n", file);
	return json_stream_result(&stream, err);
}
