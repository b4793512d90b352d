#include "report/compare.h"

#include "analysis/compare.h"
#include "base/log.h"
#include "output/compare_report.h"

#define FUNCTIONS_PER_EXHIBIT 10

static size_t exhibit_count(const struct report_options *options)
{
	if (options->format != FORMAT_TEXT)
		return 0;
	return options->limit ? (options->limit - 1) / FUNCTIONS_PER_EXHIBIT + 1 : SIZE_MAX;
}

int compare_write(FILE *stream, const struct session *session, const struct profile *profile,
		  const struct report_options *options, struct error *err)
{
	AUTO(view_release) struct view *view = view_new();
	AUTO(comparison_deinit) struct comparison comparison = { 0 };
	struct view_options shown = options->view;

	if (!view)
		return error_no_memory(err);
	if (!profile->run->has_lone_stacks)
		return error_set(
			err, -ENODATA,
			"this profile holds only merged stacks; make one with `lbrstack record --compare`");
	shown.filter.frames = FRAMES_USER;
	shown.display = (struct display_options){ .no_inline = true, .groups = GROUP_COMM };
	if (view_update(view, session_catalog(session), profile, &shown, err) ||
	    report_check_view(view, &shown.filter, err) ||
	    comparison_build(&comparison, view, session_images(session), exhibit_count(options),
			     err))
		return err->code;
	if (comparison.weight && !comparison.scores[LONE_LBR].is_available)
		log_notice("this run had no LBR, so only the other methods are compared");
	if (options->format == FORMAT_JSON)
		return comparison_write_json(stream, &comparison, err);
	comparison_write_text(stream, &comparison, options->limit);
	return 0;
}
