#include "report/branches.h"

#include "base/log.h"
#include "output/branch_report.h"
#include "output/optimizer_profile.h"
#include "report/binary_choice.h"

static int write_for_optimizer(FILE *stream, const struct branch_findings *findings,
			       const struct report_options *options, struct error *err)
{
	AUTO(binary_choice_deinit) struct binary_choice choice = { 0 };

	if (!findings->branches.count)
		return error_set(err, -ENODATA, "no branch passes the filters");
	if (!findings->runs.count)
		return error_set(
			err, -ENODATA,
			"an optimizer needs the runs between branches, and there are none; record all kinds of branch, as `perf record -j any,u` does");
	if (binary_choose(&choice, findings, options->binary, options->images, err))
		return err->code;

	const struct optimizer_profile profile = { findings, choice.image, choice.is_binary };

	if (options->format == FORMAT_BOLT)
		bolt_profile_write(stream, &profile);
	else
		llvm_profile_write(stream, &profile);
	return 0;
}

int branches_write(FILE *stream, const struct view *view, const struct report_options *options,
		   struct error *err)
{
	AUTO(branch_findings_deinit) struct branch_findings findings = { 0 };

	if (!view->catalog->branches.count)
		return error_set(
			err, -ENODATA,
			"the recording has no branches; make one with `lbrstack record --branches` or `perf record -b`, and let it finish");
	if (branch_findings_gather(&findings, view, &options->view.filter, err))
		return err->code;
	if (options->format == FORMAT_BRANCHES)
		return branch_text_write(stream, &findings, options->limit, err);
	return write_for_optimizer(stream, &findings, options, err);
}

int branches_gather_if_any(struct branch_findings *findings, const struct view *view,
			   const struct filter *filter, struct error *err)
{
	if (!view->catalog->branches.count || !branch_findings_gather(findings, view, filter, err))
		return 0;
	if (!err->is_usage)
		return err->code;
	log_notice("leaving the branches out: %s", err->message);
	return 0;
}
