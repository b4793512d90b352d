#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/array.h"
#include "base/log.h"
#include "base/scope.h"
#include "base/text.h"

#define LINE_SIZE 64

static void escapes_whatever_a_terminal_would_obey(void **state)
{
	static const char *const cases[][2] = {
		{ "plain é 漢 😀", "plain é 漢 😀" },
		{ "\x1b[2J\n\x7f", "\\x1b[2J\\x0a\\x7f" },
		{ "\xc2\x9b", "\\xc2\\x9b" },	       /* a C1 control */
		{ "\xe2\x80\xa8", "\\xe2\\x80\\xa8" }, /* a line separator */
		{ "\xc0\xaf", "\\xc0\\xaf" },	       /* overlong */
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80" }, /* a surrogate */
		{ "\xe6\xbc", "\\xe6\\xbc" },	       /* cut short */
		{ "a;b", "a\\x3bb" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		char line[LINE_SIZE];
		AUTO_FCLOSE FILE *stream = fmemopen(line, sizeof(line), "w");

		text_write(stream, cases[i][0], ";");
		fflush(stream);
		assert_string_equal(line, cases[i][1]);
		text_escape(line, sizeof(line), cases[i][0], ";");
		assert_string_equal(line, cases[i][1]);
	}
}

static void cuts_between_characters(void **state)
{
	char line[6];

	(void)state;
	text_escape(line, sizeof(line), "漢字", "");
	assert_string_equal(line, "漢");
	text_escape(line, sizeof(line), "ab\n", "");
	assert_string_equal(line, "ab");
}

static void appends_as_much_as_fits(void **state)
{
	char line[6] = "a";

	(void)state;
	for (int i = 10; i < 14; i++)
		text_append(line, sizeof(line), "%d", i);
	assert_string_equal(line, "a1011");
}

static void finds_the_ends_of_a_text(void **state)
{
	(void)state;
	assert_true(text_starts_with("libc.so", "lib") && text_ends_with("libc.so", ".so"));
	assert_false(text_starts_with("li", "lib") || text_ends_with("so", ".so"));
	assert_string_equal(text_file_name("/usr/lib/libc.so"), "libc.so");
	assert_string_equal(text_file_name("[vdso]"), "[vdso]");
}

static void an_error_can_wrap_its_own_message(void **state)
{
	struct error err;

	(void)state;
	assert_int_equal(error_usage(&err, "bad flag"), -EINVAL);
	assert_true(err.is_usage);
	assert_int_equal(error_system(&err, -ENOENT, "cannot open %s", "x"), -ENOENT);
	assert_int_equal(error_set(&err, -EIO, "report: %s", err.message), -EIO);
	assert_string_equal(err.message, "report: cannot open x: No such file or directory");
	assert_false(err.is_usage);
}

static void keep_line(void *context, const char *line)
{
	snprintf(context, LINE_SIZE, "%s", line);
}

static void a_notice_stays_on_one_line(void **state)
{
	char line[LINE_SIZE] = "";

	(void)state;
	log_redirect(keep_line, line);
	log_notice("no file %s", "a\nb");
	log_redirect(NULL, NULL);
	assert_string_equal(line, "no file a\\x0ab");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(escapes_whatever_a_terminal_would_obey),
		cmocka_unit_test(cuts_between_characters),
		cmocka_unit_test(appends_as_much_as_fits),
		cmocka_unit_test(finds_the_ends_of_a_text),
		cmocka_unit_test(an_error_can_wrap_its_own_message),
		cmocka_unit_test(a_notice_stays_on_one_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
