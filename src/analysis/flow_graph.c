#include "analysis/flow_graph.h"

#define LONGEST_INSTRUCTION 15

void flow_graph_deinit(struct flow_graph *graph)
{
	array_deinit(&graph->blocks);
	array_deinit(&graph->edges);
}

static struct flow_block point_at(const struct location *location)
{
	return (struct flow_block){ (uint64_t)location->module << 32 | location->version,
				    location->address };
}

/* One byte on serves as the end of an instruction, since no other starts inside it. */
static struct flow_block point_after(const struct location *location)
{
	struct flow_block point = point_at(location);

	point.address++;
	return point;
}

static int compare_blocks(const void *left, const void *right)
{
	const struct flow_block *a = left, *b = right;

	return COMPARE(a->space, b->space) ?: COMPARE(a->address, b->address);
}

static int compare_edges(const void *left, const void *right)
{
	const struct flow_edge *a = left, *b = right;

	return COMPARE(a->from, b->from);
}

/* NULL if the point lies before every block of its space. */
static struct flow_block *block_around(const struct flow_graph *graph, struct flow_block point)
{
	size_t low = 0, high = graph->blocks.count;

	while (low < high) {
		const size_t middle = (low + high) / 2;

		if (compare_blocks(&graph->blocks.items[middle], &point) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low && graph->blocks.items[low - 1].space == point.space
		       ? &graph->blocks.items[low - 1]
		       : NULL;
}

uint64_t flow_graph_count_at(const struct flow_graph *graph, const struct location *location)
{
	const struct flow_block *block = block_around(graph, point_at(location));

	return block ? block->count : 0;
}

static bool cut_blocks(struct flow_graph *graph, const struct catalog *catalog,
		       const branch_list *branches)
{
	size_t kept = 0;

	array_for_each(branch, branches)
		if (branch->run_end &&
		    (!array_push(&graph->blocks, point_at(catalog_location(catalog, branch->to))) ||
		     !array_push(&graph->blocks,
				 point_after(catalog_location(catalog, branch->run_end)))))
			return false;
	array_sort(&graph->blocks, compare_blocks);
	array_for_each(block, &graph->blocks)
		if (!kept || compare_blocks(block, &graph->blocks.items[kept - 1]) != 0)
			graph->blocks.items[kept++] = *block;
	graph->blocks.count = kept;
	return true;
}

/* Each run raises the count where it starts and lowers it where it ends. One pass adds them up. */
static void count_blocks(struct flow_graph *graph, const struct catalog *catalog,
			 const branch_list *branches)
{
	uint64_t covering = 0;

	array_for_each(branch, branches) {
		if (!branch->run_end)
			continue;

		struct flow_block *first =
			block_around(graph, point_at(catalog_location(catalog, branch->to)));
		struct flow_block *past = block_around(
			graph, point_after(catalog_location(catalog, branch->run_end)));

		first->location = branch->to;
		first->started += branch->sums.count;
		first->count += branch->sums.count;
		past->count -= branch->sums.count;
	}
	array_for_each(block, &graph->blocks)
		block->count = covering += block->count;
}

static void mark_calls(struct flow_graph *graph, const struct catalog *catalog,
		       const branch_list *branches)
{
	array_for_each(branch, branches) {
		struct flow_block *block =
			block_around(graph, point_at(catalog_location(catalog, branch->from)));

		if (block && (branch->kind == BRANCH_CALL || branch->kind == BRANCH_INDIRECT_CALL))
			block->ends_in_call = true;
	}
}

/* Between a call's block and that of its return address lies a gap: the rest of the call. */
static const struct flow_block *call_before(const struct flow_graph *graph,
					    const struct flow_block *block)
{
	if (block - graph->blocks.items < 2)
		return NULL;

	const struct flow_block *gap = block - 1, *call = block - 2;

	return call->ends_in_call && block->address - gap->address < LONGEST_INSTRUCTION ? call
											 : NULL;
}

static bool add_edge(struct flow_graph *graph, const struct flow_block *from,
		     const struct flow_block *to, uint64_t count)
{
	if (!from || !from->count || from->space != to->space || !count)
		return true;
	return array_push(&graph->edges, (struct flow_edge){ from - graph->blocks.items,
							     to - graph->blocks.items, count });
}

static bool add_taken_edge(struct flow_graph *graph, const struct catalog *catalog,
			   const struct branch_count *branch)
{
	const struct flow_block *from =
		block_around(graph, point_at(catalog_location(catalog, branch->from)));
	const struct flow_block *to =
		block_around(graph, point_at(catalog_location(catalog, branch->to)));

	switch (branch->kind) {
	case BRANCH_CONDITIONAL:
	case BRANCH_JUMP:
	case BRANCH_INDIRECT_JUMP:
		return add_edge(graph, from, to, branch->sums.count);
	case BRANCH_RETURN:
		return add_edge(graph, call_before(graph, to), to, branch->sums.count);
	default:
		return true;
	}
}

bool flow_graph_build(struct flow_graph *graph, const struct catalog *catalog,
		      const branch_list *branches)
{
	if (!cut_blocks(graph, catalog, branches))
		return false;
	count_blocks(graph, catalog, branches);
	mark_calls(graph, catalog, branches);
	array_for_each(branch, branches)
		if (branch->run_end && !add_taken_edge(graph, catalog, branch))
			return false;
	for (size_t i = 1; i < graph->blocks.count; i++) {
		const struct flow_block *block = &graph->blocks.items[i];

		if (!add_edge(graph, block - 1, block, block->count - block->started))
			return false;
	}
	array_sort(&graph->edges, compare_edges);
	return true;
}
