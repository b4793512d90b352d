#include "made_profile.h"

#include "analysis/compare.h"
#include "output/compare_report.h"

static void add_walk(struct made_profile *made, const char *merged, const char *walk)
{
	made_add(made, merged, 1,
		 (struct sample){ .lone_stacks[LONE_FP] = made_stack(made, walk, SOURCE_FP) });
}

static void compare(struct made_profile *made, struct comparison *comparison)
{
	struct error err;

	made->options.view.filter.frames = FRAMES_USER;
	made_view(made);
	assert_int_equal(comparison_build(comparison, made->view, NULL, SIZE_MAX, &err), 0);
}

static void assert_breakers(const struct comparison *comparison, const char *expected)
{
	const struct catalog *catalog = comparison->view->catalog;
	char text[128] = "";
	size_t used = 0;

	array_for_each(rank, &comparison->breakers.ranks)
		used += snprintf(
			text + used, sizeof(text) - used, "%s%s", used ? " " : "",
			catalog_string(catalog, catalog_function(catalog, rank->id)->name));
	assert_string_equal(text, expected);
}

static void each_walk_gets_its_verdict_and_breakers(void **state)
{
	static const struct {
		const char *merged, *walk;
		enum verdict verdict;
		const char *breakers;
	} cases[] = {
		{ "start main a b", "start main a b", VERDICT_AGREES, "" },
		{ "start main a b k:read", "start main a b", VERDICT_AGREES, "" },
		{ "start main ~tail a b", "start main a b", VERDICT_AGREES, "" },
		{ "start libc main a b", "[truncated] libc main a b", VERDICT_STOPS_SHORT, "" },
		{ "libc.so.6:clone libc.so.6:start_thread run a",
		  "[truncated] libc.so.6:start_thread run a", VERDICT_STOPS_SHORT, "" },
		{ "start libc.so.6:a libc.so.6:b ?stripped", "[truncated] libc.so.6:b ?stripped",
		  VERDICT_STOPS_SHORT, "" },
		{ "start main a b", "[truncated] b", VERDICT_STOPS_SHORT, "b" },
		{ "start main a+inlined b", "[truncated] a+inlined b", VERDICT_STOPS_SHORT, "a" },
		{ "start main a b", "start main b", VERDICT_SKIPS_CALLER, "b" },
		{ "start main a b c", "start main c", VERDICT_SKIPS_CALLER, "b c" },
		{ "start main ~tail a b", "start main b", VERDICT_SKIPS_CALLER, "b" },
		{ "start main a b", "[truncated] junk b", VERDICT_FALSE_FRAME, "b" },
		{ "start main a b", "start main dead a b", VERDICT_FALSE_FRAME, "" },
		{ "start main a b", "[truncated] junk start main a b", VERDICT_FALSE_FRAME, "" },
		{ "[truncated] a b", "[truncated] a dead b", VERDICT_FALSE_FRAME, "" },
		{ "start main [gap] b", "start main b", VERDICT_UNCONFIRMED, "" },
		{ "[truncated] a b", "[truncated] older a b", VERDICT_UNCONFIRMED, "" },
		{ "start main [gap] b", "start main a b", VERDICT_UNCONFIRMED, "" },
	};
	struct made_profile *made = *state;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO(comparison_deinit) struct comparison comparison = { 0 };

		profile_reset(&made->profile);
		add_walk(made, cases[i].merged, cases[i].walk);
		compare(made, &comparison);
		if (!comparison.scores[LONE_FP].verdicts[cases[i].verdict])
			fail_msg("wrong verdict on \"%s\" for \"%s\"", cases[i].walk,
				 cases[i].merged);
		assert_breakers(&comparison, cases[i].breakers);
	}
}

static void a_sample_in_a_prologue_blames_nobody(void **state)
{
	struct made_profile *made = *state;
	AUTO(comparison_deinit) struct comparison comparison = { 0 };

	add_walk(made, "start main a b@1", "start main b@1");
	add_walk(made, "start main a b@2", "start main a b@2");
	compare(made, &comparison);
	assert_breakers(&comparison, "");
	assert_int_equal(comparison.breaker_modules.ranks.count, 0);
	assert_int_equal(comparison.scores[LONE_FP].complete, 1);
	assert_int_equal(comparison.scores[LONE_FP].reaches_main, 2);
}

static void disagreements_stand_side_by_side(void **state)
{
	struct made_profile *made = *state;
	AUTO(comparison_deinit) struct comparison comparison = { 0 };
	size_t size;

	add_walk(made, "start main a b c", "[truncated] junk main b c");
	compare(made, &comparison);

	FILE *stream = open_memstream(&made->report, &size);

	comparison_write_text(stream, &comparison, 0);
	fclose(stream);
	assert_holds(made->report, "not compared: this run had no LBR");
	assert_holds(made->report, "  Merged                     Frame pointers alone\n"
				   "  c                          c\n"
				   "  b                          b\n"
				   "  a                          (skipped)\n"
				   "  main                       main\n"
				   "  start                    ! junk\n"
				   "                             [truncated]\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MADE_PROFILE_TEST(each_walk_gets_its_verdict_and_breakers),
		MADE_PROFILE_TEST(a_sample_in_a_prologue_blames_nobody),
		MADE_PROFILE_TEST(disagreements_stand_side_by_side),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
