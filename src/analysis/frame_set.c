#include "analysis/frame_set.h"

#include "runtime/runtimes.h"

#define MAX_MAIN_LOOP_DEPTH 10

const char *const frame_set_names[] = { "all", "mixed", "script", "native", NULL };

static const struct runtime *runtime_of_frame(const struct catalog *catalog,
					      const struct frame *frame)
{
	return runtime_of_module(catalog, catalog_location(catalog, frame->location)->module);
}

/* The runtime of the nearest script's frame, from this one towards the root. */
static const struct runtime *nearest_runtime(const struct catalog *catalog,
					     const struct frame *frame)
{
	for (; stack_has_script(frame); frame = catalog_frame(catalog, frame->caller))
		if (runtime_of_frame(catalog, frame))
			return runtime_of_frame(catalog, frame);
	return NULL;
}

static const char *function_name(const struct catalog *catalog, const struct frame *frame)
{
	return catalog_string(
		catalog,
		catalog_function(catalog, catalog_real_function(catalog, frame->location))->name);
}

enum frame_role frame_role(const struct catalog *catalog, const struct frame *frame)
{
	if (!stack_has_script(frame) || !frame->location || frame->source == SOURCE_KERNEL)
		return ROLE_NATIVE;
	if (runtime_of_frame(catalog, frame))
		return ROLE_SCRIPT;

	const struct runtime *runtime = nearest_runtime(catalog, frame);
	const char *library =
		catalog_module_name(catalog, catalog_library(catalog, frame->location));

	return runtime && runtime->is_plumbing &&
			       runtime->is_plumbing(library, function_name(catalog, frame))
		       ? ROLE_PLUMBING
		       : ROLE_NATIVE;
}

bool frame_follows_evaluator(const struct catalog *catalog, const struct frame *frame)
{
	const struct runtime *runtime = runtime_of_frame(catalog, frame);
	const struct frame *caller = catalog_frame(catalog, frame->caller);

	return runtime && runtime->has_evaluator && caller->location &&
	       !runtime_of_frame(catalog, caller);
}

/* "[lock NAME]" belongs to no binary, and to no runtime either. */
static bool is_lock(const struct catalog *catalog, const struct frame *frame)
{
	const uint32_t module = catalog_location(catalog, frame->location)->module;

	return catalog_module(catalog, module)->kind == MODULE_SCRIPT &&
	       !runtime_of_frame(catalog, frame);
}

bool frame_set_hides(enum frame_set set, const struct catalog *catalog, const struct frame *frame,
		     const struct frame *leaf)
{
	if (set <= FRAME_SET_ALL || !stack_has_script(leaf) || !frame->location ||
	    is_lock(catalog, frame))
		return false;

	const enum frame_role role = frame_role(catalog, frame);

	if (set == FRAME_SET_MIXED)
		return role == ROLE_PLUMBING;
	return (role == ROLE_SCRIPT) != (set == FRAME_SET_SCRIPT);
}

const char *location_explain_thread(const struct catalog *catalog, uint32_t location)
{
	return runtime_explain_thread(
		catalog_module_name(catalog, catalog_library(catalog, location)),
		function_name(catalog, &(struct frame){ .location = location }));
}

static const char *purpose_of(const struct catalog *catalog, const struct frame *frame)
{
	return frame->location && frame->depth <= MAX_MAIN_LOOP_DEPTH
		       ? location_explain_thread(catalog, frame->location)
		       : NULL;
}

const char *frame_explain_thread(const struct catalog *catalog, const struct frame *frame)
{
	const char *purpose = purpose_of(catalog, frame);

	return purpose && !purpose_of(catalog, catalog_frame(catalog, frame->caller)) ? purpose
										      : NULL;
}

const char *frame_explain_wait(const struct catalog *catalog, const struct frame *frame)
{
	const struct frame *caller = catalog_frame(catalog, frame->caller);

	if (frame_role(catalog, caller) != ROLE_PLUMBING ||
	    frame_role(catalog, frame) != ROLE_NATIVE)
		return NULL;

	const struct runtime *runtime = nearest_runtime(catalog, caller);

	return runtime->explain_wait ? runtime->explain_wait(function_name(catalog, frame)) : NULL;
}
