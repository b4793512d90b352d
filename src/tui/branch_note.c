#include "tui/branch_note.h"

#include <inttypes.h>

#include "base/text.h"
#include "output/branch_report.h"

#define TARGETS_SHOWN 3

#define add_remark(note, format, ...) \
	text_append(note, BRANCH_NOTE_SIZE, "%s" format, *(note) ? ", " : "; ", __VA_ARGS__)

static void add_targets(const struct branch_findings *findings, const struct branch_site *site,
			char *note)
{
	size_t shown = 0;

	array_for_each(row, &findings->branches)
		if (row->from == site->location && shown++ < TARGETS_SHOWN)
			add_remark(note, "%s %.0f%%", code_place_of(findings->view, row->to).name,
				   100 * branch_ratio(row->sums.count, site->sums.count));
}

static void add_site(const struct branch_findings *findings, const struct branch_site *site,
		     char *note)
{
	const struct branch_sums *sums = &site->sums;

	if (branch_site_has_odds(site))
		add_remark(note, "taken %.1f%% of %" PRIu64,
			   100 * branch_ratio(site->taken, site->reached), site->reached);
	else
		add_remark(note, "seen %" PRIu64, sums->count);
	if (sums->judged)
		add_remark(note, "%.1f%% mispredicted",
			   100 * branch_ratio(sums->mispredicted, sums->judged));
	if (sums->timed)
		add_remark(note, "%.1f cycles", branch_ratio(sums->cycles, sums->timed));
	if (site->kind == BRANCH_INDIRECT_CALL)
		add_targets(findings, site, note);
}

void branch_note_write(const struct branch_findings *findings, uint32_t module, uint64_t address,
		       char note[BRANCH_NOTE_SIZE])
{
	note[0] = '\0';
	if (!findings->view)
		return;

	const struct table *locations = &findings->view->catalog->locations;
	const struct location *found = table_find(locations, &(struct location){ address, module });

	if (!found)
		return;

	const uint32_t location = table_index(locations, found);
	const struct branch_site *site = branch_site_at(findings, location);

	array_for_each(loop, &findings->loops)
		if (loop->header == location && loop_trips(loop) > 0)
			add_remark(note, "loop of %.1f trips", loop_trips(loop));
	if (site && site->sums.count)
		add_site(findings, site, note);
}
