#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <sys/mman.h>

#include "base/clock.h"
#include "symbol/finding.h"
#include "symbol/kernel_names.h"

#define TEXT UINT64_C(0xffffffff81000000)
#define MODULES UINT64_C(0xffffffffc0000000)

static const char listing[] = "0000000000000000 A fixed_percpu_data\n"
			      "ffffffff81000000 T _stext\n"
			      "ffffffff81000000 T _text\n"
			      "ffffffff81000000 T startup_64\n"
			      "ffffffff81000100 T __entry_text_start\n"
			      "ffffffff81000100 T entry\n"
			      "ffffffff81000100 t entry_alias\n"
			      "ffffffff81000200 T _etext\n"
			      "ffffffff81000300 D data\n"
			      "ffffffffc0009000 t bpf_prog_1234_probe\t[bpf]\n"
			      "ffffffffc0000000 t ext4_read\t[ext4]\n"
			      "ffffffffc0002000 t ext4_write\t[ext4]\n";

/* As if the listing had been read from the running kernel. */
static void load(struct kernel_names *names)
{
	AUTO_CLOSE const int fd = memfd_create("kallsyms", MFD_CLOEXEC);

	assert_int_equal(pwrite(fd, listing, strlen(listing), 0), strlen(listing));
	*names = (struct kernel_names){ .is_identified = true,
					.build_id = { { 1 }, 20 },
					.boot = 1,
					.text_start = kallsyms_read_text_start(fd),
					.read_time = clock_now() };
	lseek(fd, 0, SEEK_SET);
	assert_true(kallsyms_read(&names->symbols, fd));
	assert_true(kernel_extents_read(&names->extents));
}

/* What is known of a sample, beside its address. */
struct sampling {
	uint8_t build;
	uint64_t text_start;
	bool is_live, was_tried;
	uint64_t ext4_start; /* where a perf.data file has that module, or 0 */
};

static void expect_of(struct sampling sampling, uint64_t address, const char *expected)
{
	AUTO(kernel_names_deinit) struct kernel_names names;
	struct catalog *catalog = catalog_new();
	struct query query = { address };
	char found[64] = "";

	load(&names);
	query.module = sampling.is_live
			       ? kernel_names_add_running(&names, catalog)
			       : kernel_names_add_recorded(
					 catalog, &(struct build_id){ { sampling.build }, 20 },
					 sampling.text_start);
	query.location = catalog_add_location(catalog, &(struct location){ address, query.module });
	if (sampling.was_tried)
		finding_offer_symbol(catalog, query.location, NULL, 0);

	const struct kernel_part ext4 = { sampling.ext4_start, sampling.ext4_start + 0x3000,
					  catalog_add_string(catalog, "[ext4]") };

	if (ext4.start)
		assert_true(
			array_push(&names.recorded, (struct recorded_part){ query.module, ext4 }));
	kernel_names_offer(&names, catalog, (struct query_batch){ &query, 1 });

	const struct function *function =
		catalog_function(catalog, catalog_real_function(catalog, query.location));

	if (function->symbol)
		snprintf(found, sizeof(found), "%s %s", catalog_string(catalog, function->name),
			 catalog_module_name(catalog, catalog_library(catalog, query.location)));
	catalog_free(catalog);
	assert_string_equal(found, expected);
}

static void expect(uint8_t build, uint64_t text_start, uint64_t address, const char *expected)
{
	expect_of((struct sampling){ build, text_start }, address, expected);
}

static void prefers_functions_to_marks_and_aliases(void **state)
{
	(void)state;
	expect(1, TEXT, TEXT + 0x10, "startup_64 [kernel]");
	expect(1, TEXT, TEXT + 0x100, "entry [kernel]");
}

static void names_modules_but_not_what_lies_beyond(void **state)
{
	(void)state;
	expect(1, TEXT, MODULES + 0x1fff, "ext4_read [ext4]");
	expect(1, TEXT, MODULES + 0x8000, "");
	expect(1, TEXT, MODULES + 0x20000, "");
	expect(1, TEXT, TEXT + 0x210, "");
}

static void a_program_names_only_a_sample_just_taken(void **state)
{
	const uint64_t address = MODULES + 0x9010;

	(void)state;
	expect_of((struct sampling){ .is_live = true }, address, "bpf_prog_1234_probe [bpf]");
	expect_of((struct sampling){ .is_live = true }, address + 0x10000, "");
	expect_of((struct sampling){ .is_live = true, .was_tried = true }, address, "");
	expect(1, TEXT, address, "");
}

static void a_module_that_has_moved_lends_no_name(void **state)
{
	(void)state;
	expect_of((struct sampling){ 1, TEXT, .ext4_start = MODULES }, MODULES + 0x2010,
		  "ext4_write [ext4]");
	expect_of((struct sampling){ 1, TEXT, .ext4_start = MODULES + 0x5000 }, MODULES + 0x2010,
		  "");
}

static void another_boot_shares_only_the_kernel_itself(void **state)
{
	(void)state;
	expect(1, TEXT + 0x200000, TEXT + 0x200110, "entry [kernel]");
	expect(1, TEXT + 0x200000, MODULES + 0x200010, "");
}

static void another_build_shares_nothing(void **state)
{
	(void)state;
	expect(2, TEXT, TEXT + 0x110, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(prefers_functions_to_marks_and_aliases),
		cmocka_unit_test(names_modules_but_not_what_lies_beyond),
		cmocka_unit_test(a_program_names_only_a_sample_just_taken),
		cmocka_unit_test(a_module_that_has_moved_lends_no_name),
		cmocka_unit_test(another_boot_shares_only_the_kernel_itself),
		cmocka_unit_test(another_build_shares_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
