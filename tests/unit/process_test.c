#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "process/process.h"
#include "resolve/check.h"
#include "unwind/code.h"

#define PAGES 32

static void count_user(struct code *code, int change)
{
	code->users += change;
}

static void ignore_task(void *context, const struct task *task)
{
	(void)context, (void)task;
}

static void each_page_belongs_to_its_newest_mapping(void **state)
{
	struct code codes[4] = { 0 };
	struct mapping truth[PAGES] = { 0 };
	struct process_table table;
	unsigned seed = 1;

	(void)state;
	process_table_init(&table, count_user);

	struct process *process = process_table_task(&table, 1, 1)->process;

	for (int round = 0; round < 2000; round++) {
		const uint64_t start = rand_r(&seed) % PAGES,
			       end = start + 1 + rand_r(&seed) % (PAGES - start);
		const struct mapping mapping = { start, end, rand_r(&seed) % 3 + start,
						 &codes[rand_r(&seed) % 4] };

		assert_true(process_table_map(&table, process, mapping));
		for (uint64_t page = 0; page < PAGES; page++) {
			const struct mapping *found = process_find_mapping(process, page);

			if (page >= start && page < end)
				truth[page] = mapping;
			assert_ptr_equal(found ? found->code : NULL, truth[page].code);
			if (found)
				assert_int_equal(mapping_module_address(found, page),
						 mapping_module_address(&truth[page], page));
		}
	}
	process_table_deinit(&table);
	for (size_t i = 0; i < COUNT_OF(codes); i++)
		assert_int_equal(codes[i].users, 0);
}

static void code_is_held_until_its_last_process_is_gone(void **state)
{
	struct code code = { 0 };
	struct process_table table;

	(void)state;
	process_table_init(&table, count_user);
	process_table_map(&table, process_table_task(&table, 1, 1)->process,
			  (struct mapping){ 10, 20, 0, &code });
	process_table_fork(&table, &(struct event){ EVENT_FORK, 2, 2, .other = { 1, 1 } });
	process_table_fork(&table, &(struct event){ EVENT_FORK, 2, 3, .other = { 2, 2 } });
	assert_int_equal(code.users, 2);
	process_table_exec(&table, &(struct event){ EVENT_EXEC, 1, 1, .comm = "new" });
	process_table_task(&table, 2, 2)->exit_time = 5;
	process_table_sweep(&table, 6, ignore_task, NULL);
	assert_int_equal(code.users, 1);
	process_table_task(&table, 2, 3)->exit_time = 7;
	process_table_sweep(&table, 8, ignore_task, NULL);
	assert_int_equal(code.users, 0);
	assert_null(process_table_find(&table, 2));
	process_table_deinit(&table);
}

static void a_walk_by_the_rules_of_replaced_code_is_cut_there(void **state)
{
	const uint64_t words[] = { step_word(STEP_LEAF, 0, 15), step_word(STEP_CFI, 0, 35),
				   step_word(STEP_CFI, 0, 16) };
	struct code old = { 0 }, new = { 0 };
	struct process_table table;

	(void)state;
	process_table_init(&table, count_user);

	struct process *process = process_table_task(&table, 1, 1)->process;

	process_table_map(&table, process, (struct mapping){ 10, 40, 0, &old });

	struct walked_stack walked = { { words, 3 }, END_ROOT, process->version, 7 };

	check_generation(process, (struct address_range){ 0 }, &walked);
	assert_int_equal(walked.end, END_ROOT);
	/* Growing replaces nothing. */
	process_table_map(&table, process, (struct mapping){ 10, 50, 0, &old });
	check_generation(process, (struct address_range){ 0 }, &walked);
	assert_int_equal(walked.end, END_ROOT);
	process_table_map(&table, process, (struct mapping){ 30, 40, 0, &new });
	check_generation(process, (struct address_range){ 0 }, &walked);
	assert_int_equal(walked.end, END_CODE_REPLACED);
	assert_int_equal(walked.words.count, 2);
	assert_int_equal(walked.sequence, 0);
	process_table_deinit(&table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_page_belongs_to_its_newest_mapping),
		cmocka_unit_test(code_is_held_until_its_last_process_is_gone),
		cmocka_unit_test(a_walk_by_the_rules_of_replaced_code_is_cut_there),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
