#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "capture/event_name.h"
#include "capture/pmu.h"

static void write_pmu(const char *folder, const char *name, const char *type)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	assert_int_equal(mkdir(path, 0700), 0);
	snprintf(path, sizeof(path), "%s/%s/type", folder, name);

	FILE *file = fopen(path, "we");

	fputs(type, file);
	fclose(file);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status, (void)kind, (void)place;
	return remove(path);
}

static void a_hybrid_cpu_gets_an_event_for_each_kind_of_core(void **state)
{
	const struct perf_event_attr keeper = pmu_keeper(), raw = { PERF_TYPE_RAW, .config = 0xc4 };
	struct perf_event_attr expanded[MAX_CORE_PMUS];
	char folder[] = "/tmp/pmus.XXXXXX";
	struct pmu_set pmus;

	(void)state;
	assert_non_null(mkdtemp(folder));
	pmu_set_read(&pmus, folder);
	assert_int_equal(pmu_set_expand(&pmus, &keeper, expanded), 1);

	write_pmu(folder, "cpu_core", "4\n");
	write_pmu(folder, "cpu_atom", "10\n");
	pmu_set_read(&pmus, folder);
	nftw(folder, remove_entry, 4, FTW_DEPTH);
	assert_int_equal(pmu_set_expand(&pmus, &keeper, expanded), 2);
	assert_int_equal(expanded[0].config, 4ULL << 32);
	assert_int_equal(expanded[1].config, 10ULL << 32);
	assert_int_equal(expanded[1].branch_sample_type, 0x2c801);
	assert_int_equal(pmu_set_expand(&pmus, &raw, expanded), 2);
	assert_int_equal(expanded[1].type, 10);
	assert_int_equal(expanded[1].config, 0xc4);
	assert_int_equal(
		pmu_set_expand(&pmus, &(struct perf_event_attr){ PERF_TYPE_SOFTWARE }, expanded),
		1);
}

static void a_models_own_events_are_encoded(void **state)
{
	struct perf_event_attr attr = { 0 };
	struct error err;

	(void)state;
	setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
	assert_int_equal(event_name_encode("skl::BR_INST_RETIRED:NEAR_CALL:u", &attr, &err), 0);
	assert_int_equal(attr.type, PERF_TYPE_RAW);
	assert_int_equal(attr.config, 0x2c4);
	assert_true(attr.exclude_kernel);
	assert_true(event_name_encode("skl::BR_INST_RETIRED:NEAR_CALL:precise=2", &attr, &err) < 0);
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
		cmocka_unit_test(a_hybrid_cpu_gets_an_event_for_each_kind_of_core),
		cmocka_unit_test(a_models_own_events_are_encoded),
		cmocka_unit_test(cpu_lists_are_parsed_or_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
