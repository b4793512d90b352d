#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "model/run.h"

static int set_up(void **state)
{
	*state = catalog_new();
	return !*state;
}

static int tear_down(void **state)
{
	catalog_free(*state);
	return 0;
}

static uint32_t call(struct catalog *catalog, uint32_t caller, uint64_t address,
		     enum frame_source source)
{
	const uint32_t location = catalog_add_location(catalog, &(struct location){ address });

	return catalog_add_frame(catalog, caller, location, source);
}

static void id_zero_means_none(void **state)
{
	struct catalog *catalog = *state;

	assert_int_equal(catalog_add_string(catalog, ""), 0);
	assert_int_equal(catalog_add_thread(catalog, &(struct thread){ 0 }), 0);
	assert_int_equal(catalog_add_thread(catalog, &(struct thread){ .pid = 1 }), 1);
	assert_int_equal(catalog_frame(catalog, 0)->depth, 0);
	assert_string_equal(catalog_module_name(catalog, 0), "");
	assert_false(catalog->out_of_memory);
}

static void builds_of_one_path_are_different_modules(void **state)
{
	struct catalog *catalog = *state;
	struct module module = { catalog_add_string(catalog, "/lib/libz.so"), MODULE_ELF };
	const uint32_t without_id = catalog_add_module(catalog, &module);
	char text[BUILD_ID_TEXT_SIZE];

	assert_int_equal(catalog_add_module(catalog, &module), without_id);
	module.build_id = (struct build_id){ { 0x0a, 0xff }, 2 };
	assert_int_not_equal(catalog_add_module(catalog, &module), without_id);
	assert_string_equal(catalog_module_name(catalog, without_id), "libz.so");
	assert_string_equal(build_id_format(&module.build_id, text), "0aff");
}

static void stacks_share_their_roots(void **state)
{
	struct catalog *catalog = *state;
	const uint32_t root = call(catalog, 0, 0x10, SOURCE_CFI);
	const uint32_t leaf = call(catalog, root, 0x20, SOURCE_LBR);

	assert_int_equal(call(catalog, call(catalog, 0, 0x10, SOURCE_CFI), 0x20, SOURCE_LBR), leaf);
	assert_int_not_equal(call(catalog, root, 0x20, SOURCE_FP), leaf);
	assert_int_equal(catalog_frame(catalog, leaf)->caller, root);
	assert_int_equal(catalog_frame(catalog, leaf)->depth, 2);
	assert_int_equal(catalog_frame(catalog, leaf)->sources,
			 SOURCE_BIT(SOURCE_CFI) | SOURCE_BIT(SOURCE_LBR));
}

static void a_mark_makes_every_stack_above_it_incomplete(void **state)
{
	struct catalog *catalog = *state;
	const uint32_t root = call(catalog, 0, 0x10, SOURCE_FP);
	const uint32_t gap = catalog_add_mark(catalog, root, SOURCE_GAP, REASON_NO_FRAME_POINTER);

	assert_true(catalog_stack_is_complete(catalog, root));
	assert_false(catalog_stack_is_complete(catalog, call(catalog, gap, 0x20, SOURCE_IP)));
	assert_int_not_equal(catalog_add_mark(catalog, root, SOURCE_GAP, REASON_JIT_CODE), gap);
}

static void a_better_naming_replaces_the_old_one(void **state)
{
	struct catalog *catalog = *state;
	const struct location location = { .address = 0x10 };
	const uint32_t id = catalog_add_location(catalog, &location);
	const struct source_line lines[] = { { .line = 1 }, { .line = 2 }, { .line = 3 } };

	assert_null(catalog_naming(catalog, id));
	catalog_name_location(catalog, &(struct naming){ id, NAMED_BY_SYMBOL, 0, 1 }, lines);
	catalog_name_location(catalog, &(struct naming){ id, NAMED_BY_DEBUG_INFO, 0, 2 },
			      lines + 1);

	const struct naming *naming = catalog_naming(catalog, id);

	assert_int_equal(naming->quality, NAMED_BY_DEBUG_INFO);
	assert_int_equal(catalog->lines.items[naming->first_line + 1].line, 3);
	assert_int_equal(catalog_add_location(catalog, &location), id);
}

static void the_summary_never_rounds_up_to_all(void **state)
{
	struct catalog *catalog = *state;
	const struct sample whole = { .stack = call(catalog, 0, 0x10, SOURCE_CFI) };
	const struct sample cut = { .stack = catalog_add_mark(catalog, 0, SOURCE_TRUNCATED, 0) };
	struct tally tally = { 0 };
	char line[200];

	tally_add(&tally, catalog, &cut);
	while (tally.samples < 10000)
		tally_add(&tally, catalog, &whole);
	run_summarize(&(struct run){ .losses[LOSS_BUFFER_FULL] = 3 }, &tally, line, sizeof(line));
	assert_string_equal(
		line, "10000 samples, 99.9% complete, sources: cfi 99.9%, 3 lost [buffer-full: 3]");
}

#define CATALOG_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CATALOG_TEST(id_zero_means_none),
		CATALOG_TEST(builds_of_one_path_are_different_modules),
		CATALOG_TEST(stacks_share_their_roots),
		CATALOG_TEST(a_mark_makes_every_stack_above_it_incomplete),
		CATALOG_TEST(a_better_naming_replaces_the_old_one),
		CATALOG_TEST(the_summary_never_rounds_up_to_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
