#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/string_pool.h"

#include <stdio.h>
#include <string.h>

struct pair {
	uint32_t key;
	uint32_t value;
};

static int compare_ints(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

static void array_keeps_its_items_as_it_grows(void **state)
{
	AUTO_ARRAY ARRAY(int) numbers = { 0 };
	int expected = 0;

	(void)state;
	array_sort(&numbers, compare_ints);
	for (int i = 999; i >= 0; i--)
		assert_true(array_push(&numbers, i));
	assert_int_equal(*array_last(&numbers), 0);
	array_sort(&numbers, compare_ints);
	array_for_each(number, &numbers)
		assert_int_equal(*number, expected++);
	assert_int_equal(expected, 1000);
}

static void table_adds_a_key_once_with_a_zeroed_value(void **state)
{
	struct table table = TABLE_OF(struct pair, key);
	const uint32_t key = 7;
	bool added;

	(void)state;
	assert_null(table_find(&table, &key));

	struct pair *pair = table_add(&table, &key, &added);

	assert_true(added);
	assert_int_equal(pair->value, 0);
	assert_ptr_equal(table_add(&table, &key, &added), pair);
	assert_false(added);
	table_deinit(&table);
	assert_null(table_find(&table, &key));
}

static void table_agrees_with_a_plain_array(void **state)
{
	struct table table = TABLE_OF(struct pair, key);
	uint32_t values[500] = { 0 }, present = 0;
	unsigned seed = 1;

	(void)state;
	for (uint32_t step = 1; step <= 100000; step++) {
		const uint32_t key = rand_r(&seed) % COUNT_OF(values);
		struct pair *pair = table_find(&table, &key);

		assert_int_equal(pair ? pair->value : 0, values[key]);
		if (pair && rand_r(&seed) % 2) {
			table_remove(&table, pair);
			values[key] = 0;
			present--;
		} else {
			present += !pair;
			pair = table_add(&table, &key, NULL);
			pair->value = values[key] = step;
		}
		assert_int_equal(table.count, present);
	}
	table_for_each(struct pair, pair, &table) {
		assert_int_equal(pair->value, values[pair->key]);
		present--;
	}
	assert_int_equal(present, 0);
	table_deinit(&table);
}

static uint32_t intern(struct string_pool *pool, const char *text, size_t length)
{
	uint32_t id;

	assert_true(string_pool_add(pool, text, length, &id));
	return id;
}

static void pool_gives_equal_strings_one_id_and_one_address(void **state)
{
	struct string_pool pool;

	(void)state;
	assert_true(string_pool_init(&pool));
	assert_int_equal(intern(&pool, "", 0), 0);
	assert_int_equal(intern(&pool, "main", 4), 1);
	assert_int_equal(intern(&pool, "mainly", 4), 1);
	assert_int_equal(intern(&pool, "main\0ly", 7), 1);
	assert_int_equal(intern(&pool, "mai", 3), 2);

	const char *first = pool.strings.items[1];

	for (uint32_t i = 3; i < 1000; i++) {
		char name[16];

		assert_int_equal(intern(&pool, name, snprintf(name, sizeof(name), "f%u", i)), i);
	}
	assert_ptr_equal(pool.strings.items[1], first);
	string_pool_deinit(&pool);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(array_keeps_its_items_as_it_grows),
		cmocka_unit_test(table_adds_a_key_once_with_a_zeroed_value),
		cmocka_unit_test(table_agrees_with_a_plain_array),
		cmocka_unit_test(pool_gives_equal_strings_one_id_and_one_address),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
