/* Loops are found in made-up runs of made-up code, whose addresses are small numbers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analysis/loops.h"

struct machine {
	struct catalog *catalog;
	struct branch_count last; /* it waits for the end of its run */
	loop_list loops;
};

static int set_up(void **state)
{
	struct machine *machine = calloc(1, sizeof(*machine));

	machine->catalog = catalog_new();
	*state = machine;
	return 0;
}

static int tear_down(void **state)
{
	struct machine *machine = *state;

	catalog_free(machine->catalog);
	array_deinit(&machine->loops);
	free(machine);
	return 0;
}

static uint32_t at(const struct machine *machine, uint64_t address)
{
	return catalog_add_location(machine->catalog, &(struct location){ address });
}

static void take(struct machine *machine, enum branch_kind kind, uint64_t from, uint64_t to)
{
	machine->last.run_end = at(machine, from);
	if (machine->last.from)
		catalog_count_branch(machine->catalog, &machine->last);
	machine->last = (struct branch_count){
		.from = at(machine, from), .to = at(machine, to), .kind = kind, .sums.count = 1
	};
}

static void find_loops(struct machine *machine)
{
	const struct table *counts = &machine->catalog->branches;
	const branch_list branches = { (struct branch_count *)counts->entries, counts->count };
	struct flow_graph graph = { 0 };

	assert_true(flow_graph_build(&graph, machine->catalog, &branches));
	assert_true(loops_find(&graph, &machine->loops));
	flow_graph_deinit(&graph);
}

static void expect_loop(const struct machine *machine, size_t index, uint64_t header, double trips)
{
	const struct loop *loop = &machine->loops.items[index];

	assert_int_equal(catalog_location(machine->catalog, loop->header)->address, header);
	assert_float_equal(loop_trips(loop), trips, 0.1);
}

/* The function at 100 is called from a loop that is never seen entered. */
static void call_function(struct machine *machine, void (*body)(struct machine *machine))
{
	for (int i = 0; i < 100; i++) {
		take(machine, BRANCH_CALL, 20, 100);
		body(machine);
		take(machine, BRANCH_RETURN, 190, 25);
		take(machine, BRANCH_JUMP, 30, 10);
	}
}

/* The outer loop is entered in its middle, at 120. The inner one makes a call. */
static void run_nest(struct machine *machine)
{
	take(machine, BRANCH_JUMP, 105, 120);
	for (int outer = 0; outer < 3; outer++) {
		for (int inner = 0; inner < 7; inner++) {
			take(machine, BRANCH_INDIRECT_CALL, 140, 500);
			take(machine, BRANCH_RETURN, 510, 142);
			if (inner < 6)
				take(machine, BRANCH_CONDITIONAL, 150, 130);
		}
		if (outer < 2)
			take(machine, BRANCH_CONDITIONAL, 160, 110);
	}
}

static void nested_loops_have_their_own_trips(void **state)
{
	struct machine *machine = *state;

	call_function(machine, run_nest);
	find_loops(machine);
	assert_int_equal(machine->loops.count, 3);
	expect_loop(machine, 0, 10, 0);
	expect_loop(machine, 1, 120, 3);
	expect_loop(machine, 2, 130, 7);
}

/* Every other trip goes through code that lies after the return. */
static void run_detours(struct machine *machine)
{
	for (int trip = 0; trip < 8; trip++) {
		if (trip % 2) {
			take(machine, BRANCH_CONDITIONAL, 120, 200);
			take(machine, BRANCH_JUMP, 210, 130);
		}
		if (trip < 7)
			take(machine, BRANCH_CONDITIONAL, 150, 110);
	}
}

static void a_jump_back_from_rare_code_is_no_loop(void **state)
{
	struct machine *machine = *state;

	call_function(machine, run_detours);
	find_loops(machine);
	assert_int_equal(machine->loops.count, 2);
	expect_loop(machine, 1, 110, 8);
}

static void a_loop_of_very_many_blocks_needs_no_deep_stack(void **state)
{
	struct machine *machine = *state;

	for (int round = 0; round < 2; round++)
		for (uint64_t block = 0; block < 100000; block++)
			take(machine, BRANCH_JUMP, 10 * block + 15,
			     10 * ((block + 1) % 100000) + 10);
	find_loops(machine);
	assert_int_equal(machine->loops.count, 1);
}

static void counts_move_to_another_catalog(void **state)
{
	struct machine *machine = *state;
	struct catalog_import import = { machine->catalog, catalog_new() };

	call_function(machine, run_detours);
	catalog_add_location(import.to, &(struct location){ 9999 });
	catalog_import_branches(&import);
	catalog_import_deinit(&import);
	catalog_free(machine->catalog);
	machine->catalog = import.to;
	find_loops(machine);
	expect_loop(machine, 1, 110, 8);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(nested_loops_have_their_own_trips),
		TEST(a_jump_back_from_rare_code_is_no_loop),
		TEST(a_loop_of_very_many_blocks_needs_no_deep_stack),
		TEST(counts_move_to_another_catalog),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
