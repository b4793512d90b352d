#include "model/branch_count.h"

const char *branch_kind_name(enum branch_kind kind)
{
	static const char *const names[] = {
		[BRANCH_UNKNOWN] = "unknown", [BRANCH_CONDITIONAL] = "conditional",
		[BRANCH_JUMP] = "jump",	      [BRANCH_INDIRECT_JUMP] = "indirect-jump",
		[BRANCH_CALL] = "call",	      [BRANCH_INDIRECT_CALL] = "indirect-call",
		[BRANCH_RETURN] = "return",   [BRANCH_TRAP] = "trap",
	};

	return names[kind];
}

void catalog_count_branch(struct catalog *catalog, const struct branch_count *branch)
{
	struct branch_count *known = table_add(&catalog->branches, branch, NULL);

	if (!known) {
		catalog->out_of_memory = true;
		return;
	}
	known->kind = known->kind ?: branch->kind;
	branch_sums_add(&known->sums, &branch->sums);
}

void catalog_import_branches(struct catalog_import *import)
{
	table_for_each(const struct branch_count, original, &import->from->branches) {
		struct branch_count copy = *original;

		copy.thread = catalog_import_thread(import, copy.thread);
		copy.event_type = catalog_import_event_type(import, copy.event_type);
		copy.from = catalog_import_location(import, copy.from);
		copy.to = catalog_import_location(import, copy.to);
		copy.run_end = catalog_import_location(import, copy.run_end);
		catalog_count_branch(import->to, &copy);
	}
}
