#include "report/diff.h"

#include "analysis/diff_builder.h"
#include "analysis/diff_match.h"
#include "base/log.h"
#include "output/diff_report.h"
#include "output/flame_html.h"
#include "report/picture.h"

static int update_views(struct view *const views[SIDE_COUNT],
			const struct diff_input inputs[SIDE_COUNT],
			const struct view_options *options, struct error *err)
{
	for (int side = 0; side < SIDE_COUNT; side++)
		if (view_update(views[side], inputs[side].catalog, inputs[side].profile, options,
				err))
			return err->code;
	return 0;
}

static int make_views(struct view *const views[SIDE_COUNT],
		      const struct diff_input inputs[SIDE_COUNT],
		      const struct report_options *report, struct error *err)
{
	const enum run_mode before = inputs[BEFORE].profile->run->mode,
			    after = inputs[AFTER].profile->run->mode;
	struct view_options options = report->view;

	if (before != after)
		log_notice(
			"one profile is %s and the other %s, so their shares mean different things",
			run_mode_name(before), run_mode_name(after));
	/* A library's file name may change with its version, and folded text has none. */
	options.display.merge_libraries = true;
	options.display.merge_unnamed = true;
	options.has_no_tree = true;
	if (!options.display.frame_set && report->format != FORMAT_JSON)
		options.display.frame_set = FRAME_SET_MIXED;
	options.display.states |= before == MODE_WALL || after == MODE_WALL;
	if (!options.display.groups)
		options.display.groups = GROUP_COMM;
	if (update_views(views, inputs, &options, err))
		return err->code;
	/* Two builds of a program often have different names, which would part every stack. */
	if (!report->view.display.groups && !views_share_a_group(views[BEFORE], views[AFTER]) &&
	    (report->format == FORMAT_SVG || report->format == FORMAT_HTML)) {
		options.display.groups = 0;
		if (update_views(views, inputs, &options, err))
			return err->code;
	}
	for (int side = 0; side < SIDE_COUNT; side++) {
		if (!views[side]->total)
			log_notice("the %s side is empty, so there is nothing to compare",
				   side == BEFORE ? "before" : "after");
		if (report_check_view(views[side], &options.filter, err))
			return err->code;
	}
	return 0;
}

int diff_write(FILE *stream, const struct diff_input inputs[SIDE_COUNT],
	       const struct report_options *options, bool is_absolute, struct error *err)
{
	AUTO(view_release) struct view *before = view_new();
	AUTO(view_release) struct view *after = view_new();
	AUTO(diff_deinit) struct diff diff = { 0 };
	const struct flame flame = { &diff.shape, &diff, options->from_leaf };
	const struct diff_options shape = {
		.from_leaf = options->from_leaf &&
			     options->format == FORMAT_SVG, /* the page inverts itself */
		.merges_stacks = options->format == FORMAT_SVG || options->format == FORMAT_HTML,
		.is_absolute = is_absolute,
		.by_total = report_orders_by_total(options, inputs[AFTER].profile->run),
	};

	if (!before || !after)
		return error_no_memory(err);
	if (make_views((struct view *const[]){ before, after }, inputs, options, err) ||
	    diff_build(&diff, before, after, &shape, err))
		return err->code;
	diff_warn_of_mismatch(&diff);
	switch (options->format) {
	case FORMAT_JSON:
		return diff_write_json(stream, &diff, err);
	case FORMAT_SVG:
		return picture_write(stream, &flame, err);
	case FORMAT_HTML:
		return flame_html_write(stream, &flame, NULL, err);
	default:
		diff_write_text(stream, &diff, options->limit);
		return 0;
	}
}
