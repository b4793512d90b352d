#include "made_profile.h"

#include "analysis/call_trees.h"
#include "analysis/rankings.h"

static void assert_weights(const struct view *view, const char *name, uint64_t self, uint64_t total)
{
	assert_int_equal(view_label(view, made_label(view, name))->self, self);
	assert_int_equal(view_label(view, made_label(view, name))->total, total);
}

static void assert_ranking(const struct view *view, const struct ranking *ranking,
			   const char *expected)
{
	char text[256] = "";
	size_t used = 0;

	array_for_each(rank, &ranking->ranks)
		used += snprintf(text + used, sizeof(text) - used, "%s=%d ",
				 view_label(view, rank->id)->name, (int)rank->total);
	assert_string_equal(text, expected);
}

/* Each node is DEPTH NAME=TOTAL/SELF. */
static void assert_tree(const struct view *view, struct call_tree_options options,
			const char *expected)
{
	AUTO(call_tree_deinit) struct call_tree tree = { 0 };
	struct error err;
	char text[256] = "";
	size_t used = 0;

	assert_int_equal(call_tree_build(&tree, view, &options, &err), 0);
	for (uint32_t i = 1; i < tree.nodes.count; i++) {
		const struct call_node *node = &tree.nodes.items[i];

		assert_true(node->parent < i && node->end <= tree.nodes.items[node->parent].end);
		used += snprintf(text + used, sizeof(text) - used, "%u%s=%d/%d ", node->depth,
				 view_label(view, node->label)->name, (int)node->total,
				 (int)node->self);
	}
	assert_string_equal(text, expected);
}

static void memory_follows_distinct_stacks(void **state)
{
	struct made_profile *made = *state;

	for (unsigned i = 0; i < 1000; i++)
		made_add(made, i % 2 ? "main a" : "main b", 1,
			 (struct sample){ .time = i, .cpu = i % 4, .period = i + 1 });
	assert_int_equal(made->profile.entries.count, 2);
	assert_int_equal(made->profile.moments.capacity, 0);
}

static void recursion_counts_once(void **state)
{
	struct made_profile *made = *state;
	AUTO(ranking_deinit) struct ranking ranking = { 0 };
	struct error err;

	made_add(made, "main a b a b a", 5, PLAIN_SAMPLE);
	made_add(made, "main a a a c", 2, PLAIN_SAMPLE);

	const struct view *view = made_view(made);

	assert_weights(view, "a", 5, 7);
	assert_weights(view, "b", 0, 5);
	assert_int_equal(rank_callers(view, made_label(view, "a"), &ranking, &err), 0);
	assert_ranking(view, &ranking, "main=7 b=5 a=2 ");
	assert_int_equal(rank_callees(view, made_label(view, "a"), &ranking, &err), 0);
	assert_ranking(view, &ranking, "b=5 a=2 c=2 ");
	assert_int_equal(rank_functions(view, RANK_BY_SELF, &ranking, &err), 0);
	assert_ranking(view, &ranking, "a=7 c=2 main=7 b=5 ");
}

static bool is_shallow(void *context, const struct call_node *node)
{
	(void)context;
	return node->depth < 2;
}

static void trees_grow_from_either_end(void **state)
{
	struct made_profile *made = *state;

	made_add(made, "main b x", 4, PLAIN_SAMPLE);
	made_add(made, "main a x", 2, PLAIN_SAMPLE);
	made_add(made, "main a", 1, PLAIN_SAMPLE);

	const struct view *view = made_view(made);

	assert_tree(view, (struct call_tree_options){ 0 },
		    "1main=7/0 2b=4/0 3x=4/4 2a=3/1 3x=2/2 ");
	assert_tree(view, (struct call_tree_options){ .by_name = true, .min_weight = 3 },
		    "1main=7/0 2a=3/1 2b=4/0 3x=4/4 ");
	assert_tree(view, (struct call_tree_options){ .from_leaf = true },
		    "1x=6/0 2b=4/0 3main=4/4 2a=2/0 3main=2/2 1a=1/0 2main=1/1 ");
	assert_tree(view,
		    (struct call_tree_options){
			    .from_leaf = true, .min_weight = 2, .is_open = is_shallow },
		    "1x=6/0 2b=4/0 2a=2/0 ");
}

static void an_update_sees_new_samples_names_and_options(void **state)
{
	struct made_profile *made = *state;

	made_add(made, "main ?old+inlined", 1, PLAIN_SAMPLE);
	assert_weights(made_view(made), "inlined", 1, 1);
	made_add(made, "main other", 2, PLAIN_SAMPLE);
	assert_weights(made_view(made), "main", 0, 3);
	made->options.view.display.no_inline = true;
	assert_weights(made_view(made), "old", 1, 1);

	const uint32_t location =
		catalog_frame(made->catalog, profile_entry(&made->profile, 0)->stack)->location;
	const struct source_line line = { catalog_add_function(
		made->catalog, &(struct function){ catalog_add_string(made->catalog, "new") }) };

	catalog_name_location(made->catalog,
			      &(struct naming){ location, NAMED_BY_SYMBOL, .line_count = 1 },
			      &line);
	assert_weights(made_view(made), "new", 1, 1);
	profile_reset(&made->profile);
	made_add(made, "fresh", 1, PLAIN_SAMPLE);
	assert_weights(made_view(made), "fresh", 1, 1);
	assert_int_equal(made->view->total, 1);
}

static uint32_t next_random(uint32_t *seed)
{
	*seed = *seed * 1664525 + 1013904223;
	return *seed >> 16;
}

static void totals_match_a_plain_count(void **state)
{
	struct made_profile *made = *state;
	uint64_t self[6] = { 0 }, total[6] = { 0 };
	uint32_t seed = 1;

	made->options.view.display.groups = GROUP_COMM;
	for (int i = 0; i < 2000; i++) {
		char frames[32];
		const size_t depth = 1 + next_random(&seed) % 10;

		for (size_t at = 0; at < depth; at++) {
			frames[2 * at] = (char)('a' + next_random(&seed) % COUNT_OF(self));
			frames[2 * at + 1] = at + 1 < depth ? ' ' : '\0';
		}
		self[frames[2 * depth - 2] - 'a']++;
		for (size_t letter = 0; letter < COUNT_OF(total); letter++)
			total[letter] += strchr(frames, 'a' + (int)letter) != NULL;
		made_add(made, frames, 1,
			 (struct sample){ .thread =
						  made_thread(made, i % 3 ? "one" : "two", 1, 1) });
		if (i % 100 == 0)
			made_view(made);
	}
	for (size_t letter = 0; letter < COUNT_OF(total); letter++)
		assert_weights(made_view(made), (char[]){ (char)('a' + letter), '\0' },
			       self[letter], total[letter]);
}

static void assert_same_trees(const struct view *first, const struct view *second)
{
	const struct call_tree_options by_name = { .by_name = true };
	AUTO(call_tree_deinit) struct call_tree a = { 0 };
	AUTO(call_tree_deinit) struct call_tree b = { 0 };
	struct error err;

	assert_int_equal(call_tree_build(&a, first, &by_name, &err), 0);
	assert_int_equal(call_tree_build(&b, second, &by_name, &err), 0);
	assert_int_equal(a.nodes.count, b.nodes.count);
	for (size_t i = 0; i < a.nodes.count; i++) {
		const struct label *label = view_label(second, b.nodes.items[i].label);

		assert_int_equal(a.nodes.items[i].path, b.nodes.items[i].path);
		assert_int_equal(a.nodes.items[i].total, b.nodes.items[i].total);
		assert_int_equal(a.nodes.items[i].self, b.nodes.items[i].self);
		assert_weights(first, label->name, label->self, label->total);
	}
}

static void a_regrouped_view_equals_a_new_one_with_no_tree(void **state)
{
	static const char *const stacks[] = {
		"a b a", "a b c+d", "a", "[truncated] c", "b a b", ""
	};
	struct made_profile *made = *state;
	struct view_options *options = &made->options.view;
	uint32_t seed = 1;
	struct error err;

	options->display.states = true;
	for (int i = 0; i < 300; i++) {
		const uint32_t tid = 1 + next_random(&seed) % (1 + i / 20);
		AUTO(view_release) struct view *fresh = view_new();

		made_add(made, stacks[next_random(&seed) % COUNT_OF(stacks)], 1,
			 (struct sample){
				 .thread = made_thread(made, tid % 3 ? "one" : "two", tid / 4, tid),
				 .state = i % 7 ? STATE_RUNNING : STATE_BLOCKED });
		options->display.groups = next_random(&seed) % 32 & ~GROUP_CGROUP;

		struct view_options bare = *options;

		bare.has_no_tree = true;
		assert_int_equal(view_update(fresh, made->catalog, &made->profile, &bare, &err), 0);
		assert_same_trees(made_view(made), fresh);
	}
}

static void cpus_and_times_filter_samples_and_trim_sleeps(void **state)
{
	struct made_profile *made = *state;
	struct filter *filter = &made->options.view.filter;

	made->run = (struct run){ .mode = MODE_WALL, .start_time = 1000 };
	*filter =
		(struct filter){ .time = { { TIME_SINCE_START, 100 }, { TIME_SINCE_START, 200 } } };
	assert_true(array_push(&filter->cpus, (struct cpu_range){ 0, 1 }));
	made_add(made, "early", 1, (struct sample){ .time = 1099 });
	made_add(made, "late", 1, (struct sample){ .time = 1200 });
	made_add(made, "elsewhere", 1, (struct sample){ .time = 1150, .cpu = 2 });
	made_add(made, "over", 1,
		 (struct sample){ .time = 1000, .period = 100, .state = STATE_BLOCKED });
	made_add(made, "inside", 1, (struct sample){ .time = 1100, .period = 7, .cpu = 1 });
	made_add(made, "across", 1,
		 (struct sample){ .time = 1050, .period = 5000, .state = STATE_BLOCKED });
	assert_weights(made_view(made), "across", 100, 100);
	assert_int_equal(made->view->total, 107);
	assert_int_equal(made->view->tally.samples, 2);
	made->run.end_time = 9000;
	assert_holds(made_report(made, FORMAT_TEXT), "100 ns), filtered\n");
	made->run.end_time = 1160;
	assert_int_equal(made_view(made)->duration, 60);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MADE_PROFILE_TEST(memory_follows_distinct_stacks),
		MADE_PROFILE_TEST(recursion_counts_once),
		MADE_PROFILE_TEST(trees_grow_from_either_end),
		MADE_PROFILE_TEST(an_update_sees_new_samples_names_and_options),
		MADE_PROFILE_TEST(totals_match_a_plain_count),
		MADE_PROFILE_TEST(a_regrouped_view_equals_a_new_one_with_no_tree),
		MADE_PROFILE_TEST(cpus_and_times_filter_samples_and_trim_sleeps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
