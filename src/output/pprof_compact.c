#include "output/pprof_compact.h"

#include "base/scope.h"
#include "output/pprof_header.h"
#include "output/pprof_labels.h"
#include "output/pprof_tree.h"

/* No frame has the root's label, so here it stands for [other]. */
#define OTHER_LABEL 0

struct id_key {
	uint32_t key;
};

/* Ids follow the order of these tables. A function and its one location share theirs. */
struct compactor {
	struct pprof_stream stream;
	const struct view *view;
	struct table tree;
	struct table functions; /* by the view's label */
	struct table mappings;	/* by the stream's string */
	ARRAY(uint64_t) stack;
};

static void compactor_deinit(struct compactor *compactor)
{
	pprof_stream_deinit(&compactor->stream);
	table_deinit(&compactor->tree);
	table_deinit(&compactor->functions);
	table_deinit(&compactor->mappings);
	array_deinit(&compactor->stack);
}

static uint64_t mapping_id(struct compactor *compactor, const char *library)
{
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;
	bool is_new = false;

	if (!*library)
		return 0;
	mapping.file = pprof_stream_string(&compactor->stream, library);
	mapping.has_functions = true;
	mapping.id = pprof_stream_id(&compactor->stream, &compactor->mappings,
				     &(struct id_key){ mapping.file }, &is_new);
	if (is_new)
		pprof_stream_write_item(&compactor->stream, mappings, &mapping);
	return mapping.id;
}

static void write_function(struct compactor *compactor, uint64_t id, const struct label *label)
{
	struct pprof_stream *stream = &compactor->stream;
	Pprof__Function function = PPROF__FUNCTION__INIT;
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Line line = PPROF__LINE__INIT;

	function.id = location.id = line.function = id;
	function.name = pprof_stream_string(stream, label->name);
	function.file = pprof_stream_string(stream, pprof_tree_file(compactor->view, label));
	line.line = label->line;
	location.mapping = mapping_id(compactor, label->library);
	location.lines = &(Pprof__Line *){ &line };
	location.n_lines = 1;
	pprof_stream_write_item(stream, functions, &function);
	pprof_stream_write_item(stream, locations, &location);
}

static void push_frame(struct compactor *compactor, uint32_t label)
{
	static const struct label other = { "[other]", "" };
	bool is_new = false;
	const uint64_t id = pprof_stream_id(&compactor->stream, &compactor->functions,
					    &(struct id_key){ label }, &is_new);

	if (is_new)
		write_function(compactor, id,
			       label == OTHER_LABEL ? &other : view_label(compactor->view, label));
	if (!array_push(&compactor->stack, id))
		compactor->stream.out_of_memory = true;
}

static void write_sample(struct compactor *compactor, const struct pprof_node *node, bool is_other)
{
	const struct view *view = compactor->view;
	const struct pprof_values values = is_other ? node->other : node->self;
	struct pprof_labels labels = { 0 };

	if (!values.samples)
		return;
	if (table_index(&compactor->tree, node))
		pprof_labels_gather(&labels, view, profile_entry(view->profile, node->entry), true);
	compactor->stack.count = 0;
	if (is_other)
		push_frame(compactor, OTHER_LABEL);
	for (; node->depth; node = table_at(&compactor->tree, node->parent))
		push_frame(compactor, node->name);
	pprof_stream_write_sample(&compactor->stream,
				  &(struct pprof_sample){ compactor->stack.items,
							  compactor->stack.count, values.samples,
							  values.period, &labels });
}

int pprof_compact_write(FILE *file, const struct view *view, struct pprof_limits limits,
			struct error *err)
{
	AUTO(compactor_deinit)
	struct compactor compactor = { .view = view,
				       .functions = TABLE_OF(struct id_key, key),
				       .mappings = TABLE_OF(struct id_key, key) };

	pprof_stream_init(&compactor.stream, file);
	if (compactor.stream.out_of_memory || !pprof_tree_build(&compactor.tree, view, limits))
		return error_no_memory(err);
	pprof_header_write(&compactor.stream, view, true);
	table_for_each(const struct pprof_node, node, &compactor.tree) {
		if (!node->is_kept)
			continue;
		write_sample(&compactor, node, false);
		write_sample(&compactor, node, true);
	}
	return pprof_stream_finish(&compactor.stream, err);
}
