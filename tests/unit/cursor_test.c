#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/cursor.h"

#define OVER(literal) cursor_over(literal, sizeof(literal) - 1)

static void reads_little_endian_numbers(void **state)
{
	struct cursor cursor = OVER("\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\xff");

	(void)state;
	assert_int_equal(cursor_u8(&cursor), 0x01);
	assert_int_equal(cursor_u16(&cursor), 0x0302);
	assert_int_equal(cursor_u32(&cursor), 0x07060504);
	assert_int_equal(cursor_u64(&cursor), 0xff0e0d0c0b0a0908);
	assert_false(cursor.failed);
}

static void fails_for_good_past_the_end(void **state)
{
	struct cursor cursor = OVER("abc");

	(void)state;
	assert_int_equal(cursor_u32(&cursor), 0);
	assert_int_equal(cursor_u8(&cursor), 0);
	assert_null(cursor_take(&cursor, UINT64_MAX));
	assert_true(cursor_slice(&cursor, 0).failed);
}

static void a_slice_ends_where_it_should(void **state)
{
	struct cursor cursor = OVER("abc");
	struct cursor slice = cursor_slice(&cursor, 2);

	(void)state;
	assert_int_equal(cursor_u32(&slice), 0);
	assert_true(slice.failed);
	assert_int_equal(cursor_u8(&cursor), 'c');
	assert_false(cursor.failed);
}

static void reads_leb128(void **state)
{
	struct cursor cursor = OVER("\xb9\x64\x7e\xff\x7e\xff\x00"
				    "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"
				    "\x80\x80\x80\x80\x80\x80\x80\x80\x80\x7f");

	(void)state;
	assert_int_equal(cursor_uleb(&cursor), 12857);
	assert_int_equal(cursor_sleb(&cursor), -2);
	assert_int_equal(cursor_sleb(&cursor), -129);
	assert_int_equal(cursor_sleb(&cursor), 127);
	assert_int_equal(cursor_uleb(&cursor), UINT64_MAX);
	assert_int_equal(cursor_sleb(&cursor), INT64_MIN);
	assert_false(cursor.failed);
}

static void refuses_leb128_that_is_cut_or_endless(void **state)
{
	struct cursor cut = OVER("\x81");
	struct cursor endless = OVER("\x81\x81\x81\x81\x81\x81\x81\x81\x81\x81\x01");

	(void)state;
	assert_int_equal(cursor_uleb(&cut), 0);
	assert_int_equal(cursor_uleb(&endless), 0);
	assert_true(cut.failed && endless.failed);
}

static void a_string_needs_its_terminator(void **state)
{
	struct cursor cursor = OVER("one\0two");

	(void)state;
	assert_string_equal(cursor_string(&cursor), "one");
	assert_false(cursor.failed);
	assert_string_equal(cursor_string(&cursor), "");
	assert_true(cursor.failed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_little_endian_numbers),
		cmocka_unit_test(fails_for_good_past_the_end),
		cmocka_unit_test(a_slice_ends_where_it_should),
		cmocka_unit_test(reads_leb128),
		cmocka_unit_test(refuses_leb128_that_is_cut_or_endless),
		cmocka_unit_test(a_string_needs_its_terminator),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
