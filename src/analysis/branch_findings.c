#include "analysis/branch_findings.h"

#include "analysis/branch_choice.h"
#include "base/scope.h"

struct gatherer {
	struct branch_findings *findings;
	const struct catalog *catalog;
	const struct filter *filter;
	branch_list chosen;
	struct table branches, runs;
	struct flow_graph graph;
};

static void gatherer_deinit(struct gatherer *gatherer)
{
	array_deinit(&gatherer->chosen);
	table_deinit(&gatherer->branches);
	table_deinit(&gatherer->runs);
	flow_graph_deinit(&gatherer->graph);
}

void branch_findings_deinit(struct branch_findings *findings)
{
	array_deinit(&findings->branches);
	array_deinit(&findings->runs);
	array_deinit(&findings->loops);
	table_deinit(&findings->sites);
	array_deinit(&findings->traces);
}

static bool add_branch(struct gatherer *gatherer, const struct branch_count *branch)
{
	const struct branch_sums sums = { branch->sums.count, branch->sums.judged,
					  branch->sums.mispredicted };
	struct branch_row *row = table_add(&gatherer->branches,
					   &(struct branch_row){ branch->from, branch->to }, NULL);
	struct branch_site *site = table_add(&gatherer->findings->sites, &branch->from, NULL);

	if (!row || !site)
		return false;
	row->kind = row->kind ?: branch->kind;
	branch_sums_add(&row->sums, &sums);
	/* An interrupt may strike at any instruction, and says nothing of it. */
	if (branch->kind != BRANCH_TRAP) {
		site->kind = site->kind ?: branch->kind;
		branch_sums_add(&site->sums, &sums);
	}
	return true;
}

static bool add_run(struct gatherer *gatherer, const struct branch_count *branch)
{
	const struct branch_sums time = { .timed = branch->sums.timed,
					  .cycles = branch->sums.cycles };
	struct branch_row *row = table_add(
		&gatherer->runs, &(struct branch_row){ branch->to, branch->run_end }, NULL);
	struct branch_site *site = table_add(&gatherer->findings->sites, &branch->run_end, NULL);

	if (!row || !site)
		return false;
	row->sums.count += branch->sums.count;
	branch_sums_add(&row->sums, &time);
	site->taken += branch->sums.count;
	branch_sums_add(&site->sums, &time);
	return true;
}

/* Ties go by address, so that the order does not depend on which was seen first. */
static int compare_places(const struct catalog *catalog, uint32_t first, uint32_t second)
{
	return COMPARE(catalog_location(catalog, first)->address,
		       catalog_location(catalog, second)->address);
}

static int compare_rows(const void *left, const void *right, void *catalog)
{
	const struct branch_row *a = left, *b = right;

	return COMPARE(b->sums.count, a->sums.count) ?: compare_places(catalog, a->from, b->from) ?:
		compare_places(catalog, a->to, b->to);
}

static int compare_loops(const void *left, const void *right)
{
	const struct loop *a = left, *b = right;

	return COMPARE(b->passes, a->passes) ?: COMPARE(a->header, b->header);
}

static bool list_rows(const struct gatherer *gatherer, const struct table *table, branch_rows *rows)
{
	table_for_each(const struct branch_row, row, table)
		if (filter_passes_code(gatherer->filter, gatherer->catalog, row->from, row->to) &&
		    !array_push(rows, *row))
			return false;
	if (rows->count)
		qsort_r(rows->items, rows->count, sizeof(*rows->items), compare_rows,
			(void *)gatherer->catalog);
	return true;
}

static bool list_traces(const struct gatherer *gatherer)
{
	array_for_each(branch, &gatherer->chosen)
		if (branch->run_end &&
		    filter_passes_code(gatherer->filter, gatherer->catalog, branch->to,
				       branch->run_end) &&
		    !array_push(&gatherer->findings->traces, *branch))
			return false;
	return true;
}

static bool list_loops(struct gatherer *gatherer)
{
	loop_list *loops = &gatherer->findings->loops;
	size_t kept = 0;

	if (!loops_find(&gatherer->graph, loops))
		return false;
	array_for_each(loop, loops)
		if (filter_passes_code(gatherer->filter, gatherer->catalog, loop->header,
				       loop->header))
			loops->items[kept++] = *loop;
	loops->count = kept;
	array_sort(loops, compare_loops);
	return true;
}

static void add_totals(struct branch_findings *findings)
{
	array_for_each(row, &findings->branches)
		branch_sums_add(&findings->total, &row->sums);
	array_for_each(row, &findings->runs) {
		findings->run_total += row->sums.count;
		findings->total.timed += row->sums.timed;
		findings->total.cycles += row->sums.cycles;
	}
}

/* The odds and the loops come from all the code, whichever part of it the filter shows. */
static bool gather(struct gatherer *gatherer)
{
	struct branch_findings *findings = gatherer->findings;

	array_for_each(branch, &gatherer->chosen)
		if (!add_branch(gatherer, branch) ||
		    (branch->run_end && !add_run(gatherer, branch)))
			return false;
	if (!flow_graph_build(&gatherer->graph, gatherer->catalog, &gatherer->chosen))
		return false;
	table_for_each(struct branch_site, site, &findings->sites)
		site->reached = flow_graph_count_at(
			&gatherer->graph, catalog_location(gatherer->catalog, site->location));
	if (!list_rows(gatherer, &gatherer->branches, &findings->branches) ||
	    !list_rows(gatherer, &gatherer->runs, &findings->runs))
		return false;
	add_totals(findings);
	return list_traces(gatherer) && list_loops(gatherer);
}

int branch_findings_gather(struct branch_findings *findings, const struct view *view,
			   const struct filter *filter, struct error *err)
{
	AUTO(gatherer_deinit)
	struct gatherer gatherer = { findings, view->catalog, filter,
				     .branches = TABLE_OF(struct branch_row, to),
				     .runs = TABLE_OF(struct branch_row, to) };

	findings->sites = TABLE_OF(struct branch_site, location);
	if (branches_choose(&gatherer.chosen, view, filter, err))
		return err->code;
	findings->view = view;
	return gather(&gatherer) ? 0 : error_no_memory(err);
}
