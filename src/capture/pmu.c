#include "capture/pmu.h"

#include <limits.h>

#include "base/scope.h"

static uint32_t read_number(const char *folder, const char *pmu, const char *file)
{
	char path[PATH_MAX], line[32];

	snprintf(path, sizeof(path), "%s/%s/%s", folder, pmu, file);
	return read_first_line(path, line, sizeof(line)) ? strtoul(line, NULL, 10) : 0;
}

void pmu_set_read(struct pmu_set *pmus, const char *folder)
{
	static const char *const hybrid_names[MAX_CORE_PMUS] = { "cpu_core", "cpu_atom",
								 "cpu_lowpower" };

	*pmus = (struct pmu_set){ .lbr_depth = read_number(folder, "cpu", "caps/branches") };
	for (size_t i = 0; i < MAX_CORE_PMUS; i++) {
		const uint32_t type = read_number(folder, hybrid_names[i], "type");

		if (!type)
			continue;
		pmus->hybrid_types[pmus->hybrid_count++] = type;
		pmus->lbr_depth =
			pmus->lbr_depth ?: read_number(folder, hybrid_names[i], "caps/branches");
	}
}

bool pmu_counts(const struct perf_event_attr *attr)
{
	return attr->type != PERF_TYPE_SOFTWARE;
}

size_t pmu_set_expand(const struct pmu_set *pmus, const struct perf_event_attr *attr,
		      struct perf_event_attr expanded[MAX_CORE_PMUS])
{
	const bool is_generic =
		attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;

	expanded[0] = *attr;
	if (!pmus->hybrid_count || !(is_generic || attr->type == PERF_TYPE_RAW))
		return 1;
	for (size_t i = 0; i < pmus->hybrid_count; i++) {
		expanded[i] = *attr;
		if (is_generic)
			expanded[i].config |= (uint64_t)pmus->hybrid_types[i]
					      << PERF_PMU_TYPE_SHIFT;
		else
			expanded[i].type = pmus->hybrid_types[i];
	}
	return pmus->hybrid_count;
}

struct perf_event_attr pmu_keeper(void)
{
	/* Some kernels leave the LBR off for an event that only counts, hence the period. */
	return (struct perf_event_attr){ .type = PERF_TYPE_HARDWARE,
					 .config = PERF_COUNT_HW_CPU_CYCLES,
					 .sample_period = 1ULL << 62,
					 .sample_type = PERF_SAMPLE_BRANCH_STACK,
					 .branch_sample_type = LBR_CALL_STACK,
					 .pinned = 1,
					 .exclude_kernel = 1,
					 .exclude_hv = 1 };
}

int pmu_try(const struct pmu_set *pmus, const struct perf_event_attr *attr)
{
	struct perf_event_attr expanded[MAX_CORE_PMUS];
	const size_t count = pmu_set_expand(pmus, attr, expanded);
	int result = 0;

	/* One kind of core that can count it is enough. */
	for (size_t i = 0; i < count; i++) {
		AUTO_CLOSE const int fd = perf_open(&expanded[i], THIS_TASK, ANY_CPU);

		if (fd >= 0 && perf_event_is_starved(fd))
			return -EBUSY;
		if (fd >= 0 || i == 0)
			result = MIN(fd, 0);
	}
	return result;
}

const char *pmu_why_no_lbr(const struct pmu_set *pmus)
{
	const struct perf_event_attr keeper = pmu_keeper();

	switch (-pmu_try(pmus, &keeper)) {
	case 0:
		return NULL;
	case ENOENT:
	case ENODEV:
		return "the kernel sees no PMU, as in most VMs";
	case EBUSY:
		return "another profiler holds it";
	case EACCES:
	case EPERM:
		return "perf events are not permitted";
	case EMFILE:
		return "too few file descriptors";
	default:
		return pmus->lbr_depth ? "this CPU's branch records have no call-stack mode"
				       : "this CPU has none, or its hypervisor hides it";
	}
}
