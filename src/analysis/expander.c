#include "analysis/expander.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "analysis/unnamed.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/tree.h"
#include "runtime/runtimes.h"

static const char *intern(struct expander *expander, const char *text)
{
	uint32_t id = 0;

	if (!string_pool_add(&expander->strings, text, strlen(text), &id))
		expander->out_of_memory = true;
	return expander->strings.strings.items[id];
}

static PRINTF_LIKE(2) const char *intern_format(struct expander *expander, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	const int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0) {
		expander->out_of_memory = true;
		return "";
	}

	const char *interned = intern(expander, text);

	free(text);
	return interned;
}

static uint32_t add_label(struct expander *expander, struct label label)
{
	struct table *labels = &expander->view->labels;
	bool added;

	label.name = intern(expander, label.name);
	label.library = intern(expander, label.library && !expander->view->display.merge_libraries
						 ? label.library
						 : "");

	struct label *entry = table_add(labels, &label, &added);

	if (!entry) {
		expander->out_of_memory = true;
		return 0;
	}
	if (added)
		*entry = label;
	return table_index(labels, entry);
}

static void list_nodes(struct expander *expander)
{
	array_for_each(id, &expander->unlisted)
		expander->out_of_memory |= !table_enlist(&expander->view->nodes, *id);
	expander->unlisted.count = 0;
}

static inline __attribute__((always_inline)) uint32_t store_node(struct expander *expander,
								 struct view_node wanted)
{
	struct table *nodes = &expander->view->nodes;
	struct view_node key = { 0 };
	struct view_node *node = tree_append_under(nodes, wanted.parent, sizeof(key)) ?: &key;

	/* Most nodes go straight to their place: copying a key just written would stall the CPU. */
	*node = wanted;
	if (node != &key)
		return wanted.parent + 1;
	if (expander->unlisted.count)
		list_nodes(expander);

	const uint32_t id = tree_add(nodes, &key, is_inline);

	expander->out_of_memory |= !id;
	return id;
}

static inline uint32_t add_node(struct expander *expander, uint32_t parent, uint32_t label,
				enum frame_source source, bool is_inline, enum frame_role role)
{
	const bool is_apart = expander->view->display.keep_sources;

	return store_node(expander, (struct view_node){ parent, label, is_apart ? source : 0,
							is_apart && is_inline, role });
}

static uint32_t add_word(struct expander *expander, uint32_t parent, enum label_kind kind,
			 const char *name)
{
	const uint32_t label = add_label(expander, (struct label){ .name = name, .kind = kind });

	return add_node(expander, parent, label, 0, false, ROLE_NATIVE);
}

void expander_init(struct expander *expander, struct view *view)
{
	*expander = (struct expander){ .view = view };
	view->labels = TABLE_OF(struct label, kind);
	view->nodes = expander->old_nodes = TABLE_OF(struct view_node, is_inline);
}

/* Faulting new memory in would cost as much as a third of the work, so the old is used again. */
bool expander_restart(struct expander *expander)
{
	struct view *view = expander->view;

	table_clear(&view->labels);
	table_clear(&view->nodes);
	expander->inline_labels.count = expander->locations.count = 0;
	expander->placed.count = expander->group_nodes.count = expander->unlisted.count = 0;
	string_pool_deinit(&expander->strings);
	expander->out_of_memory = !string_pool_init(&expander->strings) ||
				  !table_add(&view->nodes, &(struct view_node){ 0 }, NULL);
	if (!expander->out_of_memory)
		add_label(expander, (struct label){ .name = "all", .kind = LABEL_ROOT });
	return !expander->out_of_memory;
}

void expander_forget_nodes(struct expander *expander)
{
	table_clear(&expander->view->nodes);
	if (!table_add(&expander->view->nodes, &(struct view_node){ 0 }, NULL))
		expander->out_of_memory = true;
}

void expander_deinit(struct expander *expander)
{
	table_deinit(&expander->view->labels);
	table_deinit(&expander->view->nodes);
	string_pool_deinit(&expander->strings);
	array_deinit(&expander->inline_labels);
	array_deinit(&expander->locations);
	array_deinit(&expander->placed);
	array_deinit(&expander->group_nodes);
	array_deinit(&expander->pending);
	table_deinit(&expander->old_nodes);
	array_deinit(&expander->old_group_nodes);
	array_deinit(&expander->moved);
	array_deinit(&expander->unlisted);
}

bool expander_is_stale(const struct expander *expander)
{
	const struct catalog *catalog = expander->view->catalog;

	for (size_t i = expander->namings_seen; i < catalog->namings.count; i++) {
		const uint32_t location = catalog->namings.items[i].location;

		if (location < expander->locations.count &&
		    expander->locations.items[location].function)
			return true;
	}
	return false;
}

bool expander_catch_up(struct expander *expander)
{
	const struct catalog *catalog = expander->view->catalog;

	expander->namings_seen = catalog->namings.count;
	return array_extend(&expander->locations, catalog->locations.count) &&
	       array_extend(&expander->group_nodes, catalog->threads.count);
}

static uint32_t label_line(struct expander *expander, const struct source_line *line,
			   struct label label)
{
	const struct catalog *catalog = expander->view->catalog;
	const struct function *function = catalog_function(catalog, line->function);
	const bool is_full = expander->view->display.full_names && function->full_name;

	label.function = line->function;
	label.name = catalog_string(catalog, is_full ? function->full_name : function->name);
	if (expander->view->display.lines && line->file) {
		label.file = line->file;
		label.line = line->line;

		const char *file = text_file_name(catalog_string(catalog, line->file));

		/* A script's function may have its file in its name already. */
		if (label.language &&
		    text_ends_with(label.name, intern_format(expander, "%s)", file)))
			label.name =
				intern_format(expander, "%.*s:%u)", (int)strlen(label.name) - 1,
					      label.name, line->line);
		else
			label.name =
				intern_format(expander, "%s (%s:%u)", label.name, file, line->line);
	}
	return add_label(expander, label);
}

static void label_location(struct expander *expander, uint32_t id)
{
	struct location_labels *labels = &expander->locations.items[id];
	const struct catalog *catalog = expander->view->catalog;
	const struct display_options *display = &expander->view->display;
	const struct location *location = catalog_location(catalog, id);
	const struct naming *naming = catalog_naming(catalog, id);
	const struct runtime *runtime = runtime_of_module(catalog, location->module);
	struct label label = {
		.language = runtime ? runtime->language : NULL,
		.library = catalog_module_name(catalog, catalog_library(catalog, id)),
		.kind = catalog_location_is_kernel(catalog, id) ? LABEL_KERNEL : LABEL_USER,
	};

	labels->may_explain_thread = location_explain_thread(catalog, id);
	if (display->merge_unnamed && !display->lines && !runtime &&
	    location_has_no_function(catalog, id)) {
		char name[UNNAMED_CODE_NAME_SIZE];

		label.name = name_unnamed_code(catalog, id, name);
		labels->function = add_label(expander, label);
		return;
	}
	if (!naming) {
		label.name =
			intern_format(expander, "%s+0x%" PRIx64, label.library, location->address);
		labels->function = add_label(expander, label);
		return;
	}

	const struct source_line *lines = &catalog->lines.items[naming->first_line];
	uint32_t line = naming->line_count - 1;

	labels->function = label_line(expander, &lines[line], label);
	labels->first_inline = expander->inline_labels.count;
	while (!display->no_inline && line--)
		if (!array_push(&expander->inline_labels,
				label_line(expander, &lines[line], label)))
			expander->out_of_memory = true;
	labels->inline_count = expander->inline_labels.count - labels->first_inline;
}

static uint32_t place_explanation(struct expander *expander, uint32_t node,
				  const struct frame *frame)
{
	const struct display_options *display = &expander->view->display;
	const bool is_wanted = display->explains_waits || display->frame_set == FRAME_SET_MIXED ||
			       display->frame_set == FRAME_SET_SCRIPT;

	if (!is_wanted)
		return node;

	const struct catalog *catalog = expander->view->catalog;
	const char *text = stack_has_script(frame) ? frame_explain_wait(catalog, frame)
						   : frame_explain_thread(catalog, frame);

	if (!text)
		return node;
	return add_node(expander, node,
			add_label(expander, (struct label){ .name = text, .kind = LABEL_USER }),
			SOURCE_RUNTIME, false, ROLE_WAIT);
}

/* What is inlined into an evaluator works for the script's frames, and is no caller of theirs. */
static bool hides_inlines(const struct view *view, uint32_t callee)
{
	const struct frame *frame = catalog_frame(view->catalog, callee);

	return stack_has_script(frame) && view->display.frame_set != FRAME_SET_NATIVE &&
	       frame_follows_evaluator(view->catalog, frame);
}

/* `callee` is the next frame, or 0. */
static uint32_t place_frame(struct expander *expander, uint32_t node, const struct frame *frame,
			    uint32_t callee, const struct frame *leaf)
{
	const struct view *view = expander->view;

	if (view_hides_frame(view, frame))
		return node;
	if (frame_source_is_mark(frame->source)) {
		const char *name = frame_mark_name(frame->source);
		const uint32_t label =
			add_label(expander, (struct label){ .name = name, .kind = LABEL_MARK });

		return add_node(expander, node, label, frame->source, false, ROLE_NATIVE);
	}

	const struct location_labels *labels = &expander->locations.items[frame->location];
	enum frame_role role = ROLE_NATIVE;

	/* Also if it is hidden, so that a new name for it is noticed. */
	if (!labels->function)
		label_location(expander, frame->location);
	if (labels->may_explain_thread || stack_has_script(frame))
		node = place_explanation(expander, node, frame);
	if (stack_has_script(leaf)) {
		if (frame_set_hides(view->display.frame_set, view->catalog, frame, leaf))
			return node;
		role = view->display.keep_sources ? frame_role(view->catalog, frame) : role;
	}
	node = add_node(expander, node, labels->function, frame->source, false, role);
	if (labels->inline_count && hides_inlines(view, callee))
		return node;
	for (uint32_t i = 0; i < labels->inline_count; i++)
		node = add_node(expander, node,
				expander->inline_labels.items[labels->first_inline + i],
				frame->source, true, role);
	return node;
}

static const char *known(const struct catalog *catalog, uint32_t string)
{
	return string ? catalog_string(catalog, string) : "[unknown]";
}

static uint32_t place_groups(struct expander *expander, const struct thread *thread)
{
	const struct catalog *catalog = expander->view->catalog;
	const unsigned groups = expander->view->display.groups;
	const char *comm = known(catalog, thread->comm);
	const char *process = known(catalog, thread_process_name(thread));
	uint32_t node = 0;

	if (groups & GROUP_HOST)
		node = add_word(expander, node, LABEL_GROUP, known(catalog, thread->host));
	if (groups & GROUP_CGROUP)
		node = add_word(expander, node, LABEL_GROUP, known(catalog, thread->cgroup));
	if (groups & GROUP_PROCESS)
		node = add_word(expander, node, LABEL_GROUP,
				intern_format(expander, "%s-%u", process, thread->pid));
	if (groups & GROUP_THREAD)
		node = add_word(
			expander, node, LABEL_GROUP,
			intern_format(expander, "%s-%u/%u", comm, thread->pid, thread->tid));
	if (groups & GROUP_COMM)
		node = add_word(expander, node, LABEL_GROUP, comm);
	return node;
}

/* In a stack with a script, frames and inlines may be hidden, though other stacks show them. */
static bool is_placed_for_all(const struct view *view, uint32_t frame, uint32_t callee,
			      const struct frame *leaf)
{
	if (!stack_has_script(leaf))
		return true;
	return !hides_inlines(view, callee) &&
	       (view->display.frame_set != FRAME_SET_SCRIPT ||
		stack_has_script(catalog_frame(view->catalog, frame)));
}

static uint32_t place_stack(struct expander *expander, uint32_t group_node, uint32_t stack)
{
	const struct catalog *catalog = expander->view->catalog;
	const struct frame *leaf = catalog_frame(catalog, stack);
	const bool remembers = !expander->view->has_no_tree;
	size_t count = 0;

	if (!array_reserve(&expander->pending, leaf->depth) ||
	    (remembers && !array_extend(&expander->placed, catalog->frames.count))) {
		expander->out_of_memory = true;
		return group_node;
	}

	struct placed_frame *placed = expander->placed.items;
	uint32_t *pending = expander->pending.items;

	for (; stack &&
	       (!remembers || placed[stack].group_node != group_node + 1 ||
		!is_placed_for_all(expander->view, stack, count ? pending[count - 1] : 0, leaf));
	     stack = catalog_frame(catalog, stack)->caller)
		pending[count++] = stack;

	uint32_t node = stack ? placed[stack].node : group_node;

	while (count) {
		const uint32_t frame = pending[--count], callee = count ? pending[count - 1] : 0;

		node = place_frame(expander, node, catalog_frame(catalog, frame), callee, leaf);
		if (remembers && is_placed_for_all(expander->view, frame, callee, leaf))
			placed[frame] = (struct placed_frame){ group_node + 1, node };
	}
	return node;
}

static uint32_t group_node_of(struct expander *expander, uint32_t thread)
{
	uint32_t *known = &expander->group_nodes.items[thread];

	if (!*known || expander->view->has_no_tree)
		*known =
			1 + place_groups(expander, catalog_thread(expander->view->catalog, thread));
	return *known - 1;
}

uint32_t expander_place(struct expander *expander, uint32_t thread, uint32_t stack,
			enum thread_state state)
{
	const uint32_t group_node = group_node_of(expander, thread);
	const uint32_t node = place_stack(expander, group_node, stack);

	if (expander->view->frames != FRAMES_ALL && node == group_node)
		return NODE_HIDDEN;
	if (!expander->view->display.states || state == STATE_RUNNING)
		return node;
	return add_word(expander, node, LABEL_STATE,
			state == STATE_BLOCKED ? "[blocked]" : "[preempted]");
}

/* Whether the threads of any new group come from different old ones. */
static void find_merged_groups(struct expander *expander)
{
	AUTO_FREE uint32_t *sources = calloc(expander->view->nodes.count + 1, sizeof(*sources));

	expander->merges_groups = false;
	for (size_t i = 0; sources && i < expander->group_nodes.count; i++) {
		const uint32_t old = expander->old_group_nodes.items[i];
		uint32_t *source = &sources[expander->group_nodes.items[i]];

		expander->merges_groups |= *source && *source != old;
		*source = old;
	}
	expander->out_of_memory |= !sources;
}

bool expander_regroup(struct expander *expander)
{
	const struct table spare = expander->old_nodes;
	const size_t thread_count = expander->group_nodes.count;

	expander->old_nodes = expander->view->nodes;
	expander->view->nodes = spare;
	expander_forget_nodes(expander);
	expander->moved.count = expander->placed.count = expander->unlisted.count = 0;
	if (!array_extend(&expander->moved, expander->old_nodes.count) ||
	    !array_extend(&expander->old_group_nodes, thread_count))
		expander->out_of_memory = true;
	for (size_t i = 0; i < thread_count && !expander->out_of_memory; i++) {
		expander->old_group_nodes.items[i] = expander->group_nodes.items[i];
		expander->group_nodes.items[i] = 0;
		if (expander->old_group_nodes.items[i])
			group_node_of(expander, i);
	}
	if (!expander->out_of_memory)
		find_merged_groups(expander);
	return !expander->out_of_memory;
}

/* For a node that the tree is known to lack. */
static uint32_t append_node(struct expander *expander, const struct view_node *old, uint32_t parent)
{
	struct table *nodes = &expander->view->nodes;
	const uint32_t id = nodes->count;
	struct view_node *node =
		tree_append_under(nodes, parent, sizeof(*node)) ?: table_add_unlisted(nodes, 1);

	if (!node || (id != parent + 1 && !array_push(&expander->unlisted, id))) {
		expander->out_of_memory = true;
		return 0;
	}
	*node = *old;
	node->parent = parent;
	return id;
}

uint32_t expander_move(struct expander *expander, uint32_t thread, uint32_t old_leaf)
{
	const struct view_node *old = (const struct view_node *)expander->old_nodes.entries;
	const uint32_t old_group_node = expander->old_group_nodes.items[thread] - 1;
	const uint32_t group_node = expander->group_nodes.items[thread] - 1;
	struct placed_frame *moved = expander->moved.items;
	uint32_t id = old_leaf;
	size_t count = 0;

	for (; id != old_group_node && moved[id].group_node != group_node + 1;
	     id = old[id].parent) {
		if (!array_reserve(&expander->pending, count + 1)) {
			expander->out_of_memory = true;
			return group_node;
		}
		expander->pending.items[count++] = id;
	}

	uint32_t node = id == old_group_node ? group_node : moved[id].node;

	while (count) {
		id = expander->pending.items[--count];
		if (expander->merges_groups || moved[id].group_node) {
			struct view_node copy = old[id];

			copy.parent = node;
			node = store_node(expander, copy);
		} else {
			node = append_node(expander, &old[id], node);
		}
		moved[id] = (struct placed_frame){ group_node + 1, node };
	}
	return node;
}
