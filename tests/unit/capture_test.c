#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "capture/event_name.h"
#include "capture/kernel_version.h"

static void write_file(const char *folder, const char *pmu, const char *name, const char *text)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", folder, pmu);
	mkdir(path, 0700);
	snprintf(path, sizeof(path), "%s/%s/%s", folder, pmu, name);

	FILE *file = fopen(path, "we");

	assert_non_null(file);
	fputs(text, file);
	fclose(file);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status, (void)kind, (void)place;
	return remove(path);
}

/* A NULL list leaves the E-cores' file out. */
static struct pmu_set hybrid_cpu(const char *e_cores)
{
	char folder[] = "/tmp/pmus.XXXXXX";
	struct pmu_set pmus;

	assert_non_null(mkdtemp(folder));
	write_file(folder, "cpu_core", "type", "4\n");
	write_file(folder, "cpu_core", "cpus", "0-3\n");
	write_file(folder, "cpu_atom", "type", "10\n");
	if (e_cores)
		write_file(folder, "cpu_atom", "cpus", e_cores);
	pmu_set_read(&pmus, folder);
	nftw(folder, remove_entry, 4, FTW_DEPTH);
	return pmus;
}

/* What would be opened, as type:config, or the error. */
static void assert_opens(const struct pmu_set *pmus, const char *name, const char *expected)
{
	struct perf_event_attr attr = { 0 }, expanded[MAX_CORE_PMUS];
	struct event_codes codes;
	struct error err = { 0 };
	char text[128] = "";

	if (event_name_encode(name, pmus, &attr, &codes, &err) < 0) {
		if (!strstr(err.message, expected))
			fail_msg("%s: %s", name, err.message);
		return;
	}
	for (size_t i = 0; i < event_codes_expand(&codes, &attr, expanded); i++)
		text_append(text, sizeof(text), "%s%u:%llx%s", i ? " " : "", expanded[i].type,
			    expanded[i].config, expanded[i].exclude_kernel ? ":u" : "");
	assert_string_equal(text, expected);
}

static void each_kind_of_core_gets_its_own_code(void **state)
{
	const struct pmu_set pmus = hybrid_cpu("4-11\n");

	(void)state;
	assert_opens(&pmus, "cycles", "0:400000000 0:a00000000");
	assert_opens(&pmus, "cpu-clock", "1:0");
	assert_opens(&pmus, "r01c2", "4:1c2");
	assert_opens(&pmus, "cpu_atom/r01c2/", "10:1c2");
	assert_opens(&pmus, "cpu_atom/instructions/u", "0:a00000001:u");
	assert_opens(&pmus, "skl::BR_INST_RETIRED:NEAR_CALL", "4:2c4");
	assert_opens(&pmus, "cpu_atom/skl::BR_INST_RETIRED:NEAR_CALL/", "no core that is online");
	assert_opens(&pmus, "cpu_lowpower/cycles/", "no core that is online");
	assert_opens(&pmus, "cpu_core/cycles/pp", "precise");
	assert_opens(&pmus, "cpu_core//", "unknown event");
}

static void a_pmu_with_no_cores_is_left_out(void **state)
{
	static const char *const lists[] = { "\n", "", NULL };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		const struct pmu_set pmus = hybrid_cpu(lists[i]);

		assert_opens(&pmus, "cycles", "0:400000000");
		assert_opens(&pmus, "cpu_atom/r01c2/", "no core that is online");
	}
}

static void a_models_own_events_are_encoded(void **state)
{
	const struct pmu_set plain = { 0 };

	(void)state;
	assert_opens(&plain, "cycles", "0:0");
	assert_opens(&plain, "r01c2", "4:1c2");
	assert_opens(&plain, "skl::BR_INST_RETIRED:NEAR_CALL:u", "4:2c4:u");
	assert_opens(&plain, "skl::BR_INST_RETIRED:NEAR_CALL:precise=2", "precise");
}

static void kernels_that_can_freeze_are_known(void **state)
{
	static const struct {
		bool can_freeze;
		struct utsname system;
	} cases[] = {
		{ false, { .release = "5.18.19" } },
		{ true, { .release = "5.19.0-50-generic", .version = "#50-Ubuntu SMP" } },
		{ true, { .release = "6.0.19" } },
		{ true, { .release = "6.1.35" } },
		{ false, { .release = "6.1.36" } },
		{ false, { .release = "6.1.112-124.190.amzn2023.x86_64" } },
		{ true,
		  { .release = "6.1.0-9-amd64", .version = "#1 SMP Debian 6.1.27-1 (2023)" } },
		{ false, { .release = "6.1.0-10-amd64", .version = "#1 SMP Debian 6.1.37-1" } },
		{ true, { .release = "6.1.20", .version = "#1 SMP Debian 12.2" } },
		{ true, { .release = "6.2.16-3-pve" } },
		{ true, { .release = "6.3-rc1" } },
		{ true, { .release = "6.3.9-arch1-1" } },
		{ false, { .release = "6.3.10" } },
		{ false, { .release = "6.12.1" } },
		{ false, { .release = "" } },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_int_equal(kernel_version_can_freeze(&cases[i].system), cases[i].can_freeze);
}

static void cpu_lists_are_parsed_or_refused(void **state)
{
	static const char *const bad[] = { "", "a", "1,", "3-1", "1-", "-1", "1 2", "99999999" };
	AUTO_ARRAY id_list cpus = { 0 };

	(void)state;
	assert_int_equal(cpu_list_parse("0-2,8,1", &cpus), 0);
	assert_int_equal(cpus.count, 4);
	assert_memory_equal(cpus.items, ((uint32_t[]){ 0, 1, 2, 8 }), 4 * sizeof(uint32_t));
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_int_equal(cpu_list_parse(bad[i], &cpus), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_kind_of_core_gets_its_own_code),
		cmocka_unit_test(a_pmu_with_no_cores_is_left_out),
		cmocka_unit_test(kernels_that_can_freeze_are_known),
		cmocka_unit_test(a_models_own_events_are_encoded),
		cmocka_unit_test(cpu_lists_are_parsed_or_refused),
	};

	setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
