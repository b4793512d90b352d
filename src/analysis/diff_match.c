#include "analysis/diff_match.h"

#include "base/log.h"

#define UNMATCHED_PERCENT_WORTH_A_WORD 5
#define LEAST_PERCENT_IN_COMMON 25

static bool has_build(const struct catalog *catalog, const struct build_id *id)
{
	for (uint32_t module = 1; module < catalog->modules.count; module++)
		if (!memcmp(&catalog_module(catalog, module)->build_id, id, sizeof(*id)))
			return true;
	return false;
}

static bool has_any_build_id(const struct catalog *catalog)
{
	for (uint32_t module = 1; module < catalog->modules.count; module++)
		if (catalog_module(catalog, module)->build_id.size)
			return true;
	return false;
}

/* As "libfoo.so+0x1a40". Folded text has only the name to go by. */
static bool is_named_by_offset(const struct label *label)
{
	return label_is_function(label) && strstr(label->name, "+0x");
}

bool label_is_unmatched(const struct view *view, const struct label *label,
			const struct view *other)
{
	const uint32_t module = catalog_function(view->catalog, label->function)->module;
	const struct build_id *id = &catalog_module(view->catalog, module)->build_id;

	return is_named_by_offset(label) && id->size && has_any_build_id(other->catalog) &&
	       !has_build(other->catalog, id);
}

static bool is_on_both_sides(const struct change *change)
{
	const uint64_t *totals = change->measures[TOTAL].weights;

	return totals[BEFORE] && totals[AFTER];
}

/* With no build ids to tell, an offset that only one side has is as good a sign. */
static bool has_warned_of_offsets(const struct diff *diff, enum side side)
{
	uint64_t selves = 0, largest_total = 0;
	const char *example = "";

	array_for_each(id, &diff->ranked) {
		const struct change *change = &diff->changes.items[*id];
		const struct label *label = view_label(&diff->shape, *id);
		const uint64_t total = change->measures[TOTAL].weights[side];
		const bool knows_builds = has_any_build_id(diff->sides[BEFORE]->catalog) &&
					  has_any_build_id(diff->sides[AFTER]->catalog);

		if (!change->is_unmatched &&
		    (knows_builds || !is_named_by_offset(label) || is_on_both_sides(change)))
			continue;
		selves += change->measures[SELF].weights[side];
		example = total > largest_total ? label->name : example;
		largest_total = MAX(largest_total, total);
	}
	if (view_percent(diff->sides[side], MAX(selves, largest_total)) <
	    UNMATCHED_PERCENT_WORTH_A_WORD)
		return false;
	log_notice(
		"warning: the sides cannot be matched, because stripped code such as %s is known only by its offset, and the builds differ; keep the symbols, or pass --debug-dir",
		example);
	return true;
}

static double percent_in_common(const struct diff *diff, enum side side)
{
	uint64_t common = 0;

	array_for_each(change, &diff->changes)
		common += is_on_both_sides(change) ? change->measures[SELF].weights[side] : 0;
	return view_percent(diff->sides[side], common);
}

void diff_warn_of_mismatch(const struct diff *diff)
{
	if (diff_has_empty_side(diff) || has_warned_of_offsets(diff, BEFORE) ||
	    has_warned_of_offsets(diff, AFTER))
		return;

	const double common = MAX(percent_in_common(diff, BEFORE), percent_in_common(diff, AFTER));

	if (common < LEAST_PERCENT_IN_COMMON)
		log_notice(
			"warning: the sides cannot be matched well, because only %.0f%% of their weight is in functions that both have; are they of the same program?",
			common);
}

bool views_share_a_group(const struct view *before, const struct view *after)
{
	table_for_each(const struct label, old, &before->labels) {
		if (old->kind != LABEL_GROUP)
			continue;
		table_for_each(const struct label, label, &after->labels)
			if (label->kind == LABEL_GROUP && strcmp(label->name, old->name) == 0)
				return true;
	}
	return false;
}
