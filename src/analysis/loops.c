/*
 * A loop is a set of blocks that can all reach each other. Cutting the edges to its header leaves
 * the loops inside it, so each round finds one level of nesting. A backward jump alone would not
 * do: compilers put rare code after a function's end, from where it jumps back.
 */
#include "analysis/loops.h"

#include "base/scope.h"

#define MAX_NESTING 16
#define NO_BLOCK UINT32_MAX

/* What one round knows of a block. */
struct node {
	/* For Tarjan's search for strongly connected components. */
	uint32_t next_edge;
	uint32_t order, lowest; /* `order` is 0 until the block is reached */
	uint32_t parent, below; /* on the search's path, and on the stack of open blocks */
	uint32_t root;		/* of its component; NO_BLOCK while it is open */

	uint64_t inflow; /* from within its component */

	/* These two are kept at a component's root. */
	uint32_t header;
	uint64_t entries;
};

struct search {
	struct flow_graph *graph;
	struct node *nodes;
	uint32_t last_order, top;
};

static void open_block(struct search *search, uint32_t block, uint32_t parent)
{
	struct node *node = &search->nodes[block];

	node->order = node->lowest = ++search->last_order;
	node->parent = parent;
	node->below = search->top;
	search->top = block;
}

/* Returns the block to go on with. */
static uint32_t leave_block(struct search *search, uint32_t block)
{
	struct node *nodes = search->nodes;
	const struct node *node = &nodes[block];

	for (; node->lowest == node->order && node->root == NO_BLOCK;
	     search->top = nodes[search->top].below)
		nodes[search->top].root = block;
	if (node->parent != NO_BLOCK)
		nodes[node->parent].lowest = MIN(nodes[node->parent].lowest, node->lowest);
	return node->parent;
}

static void search_from(struct search *search, uint32_t block)
{
	const struct flow_graph *graph = search->graph;

	open_block(search, block, NO_BLOCK);
	while (block != NO_BLOCK) {
		struct node *node = &search->nodes[block];

		if (node->next_edge >= graph->edges.count ||
		    graph->edges.items[node->next_edge].from != block) {
			block = leave_block(search, block);
			continue;
		}

		const uint32_t target = graph->edges.items[node->next_edge++].to;

		if (!search->nodes[target].order) {
			open_block(search, target, block);
			block = target;
		} else if (search->nodes[target].root == NO_BLOCK) {
			node->lowest = MIN(node->lowest, search->nodes[target].order);
		}
	}
}

static void find_components(struct flow_graph *graph, struct node *nodes)
{
	struct search search = { graph, nodes, .top = NO_BLOCK };

	for (uint32_t block = 0; block < graph->blocks.count; block++)
		nodes[block] = (struct node){ .root = NO_BLOCK, .header = NO_BLOCK };
	for (uint32_t edge = graph->edges.count; edge-- > 0;)
		nodes[graph->edges.items[edge].from].next_edge = edge;
	for (uint32_t block = 0; block < graph->blocks.count; block++)
		if (!nodes[block].order)
			search_from(&search, block);
	array_for_each(edge, &graph->edges)
		if (nodes[edge->from].root == nodes[edge->to].root)
			nodes[edge->to].inflow += edge->count;
}

static uint64_t entries_at(const struct flow_graph *graph, const struct node *nodes, uint32_t block)
{
	return graph->blocks.items[block].count - nodes[block].inflow;
}

/* The header is the block that is entered most, or the first if the loop is hardly seen entered. */
static void choose_headers(const struct flow_graph *graph, struct node *nodes)
{
	for (uint32_t block = 0; block < graph->blocks.count; block++) {
		struct node *root = &nodes[nodes[block].root];
		const uint64_t entries = entries_at(graph, nodes, block);

		if (!nodes[block].inflow)
			continue;
		root->entries += entries;
		if (root->header == NO_BLOCK || (entries >= MIN_LOOP_ENTRIES &&
						 entries > entries_at(graph, nodes, root->header)))
			root->header = block;
	}
}

static void keep_inner_edges(struct flow_graph *graph, const struct node *nodes)
{
	size_t kept = 0;

	array_for_each(edge, &graph->edges) {
		const uint32_t root = nodes[edge->to].root;

		if (nodes[edge->from].root == root && edge->to != nodes[root].header)
			graph->edges.items[kept++] = *edge;
	}
	graph->edges.count = kept;
}

bool loops_find(struct flow_graph *graph, loop_list *loops)
{
	AUTO_FREE struct node *nodes = calloc(graph->blocks.count + 1, sizeof(*nodes));

	if (!nodes)
		return false;
	for (int level = 0; level < MAX_NESTING && graph->edges.count; level++) {
		find_components(graph, nodes);
		choose_headers(graph, nodes);
		for (uint32_t root = 0; root < graph->blocks.count; root++) {
			if (nodes[root].header == NO_BLOCK)
				continue;

			const struct flow_block *header = &graph->blocks.items[nodes[root].header];
			const struct loop loop = { header->location, header->count,
						   nodes[root].entries };

			if (loop.header && !array_push(loops, loop))
				return false;
		}
		keep_inner_edges(graph, nodes);
	}
	return true;
}
