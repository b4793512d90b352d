#include "capture/pmu.h"

#include <limits.h>

#include "base/scope.h"

#define LINE_SIZE 1024

static bool read_line(const char *folder, const char *pmu, const char *file, char line[LINE_SIZE])
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s/%s", folder, pmu, file);
	return read_first_line(path, line, LINE_SIZE);
}

static uint32_t read_number(const char *folder, const char *pmu, const char *file)
{
	char line[LINE_SIZE];

	return read_line(folder, pmu, file, line) ? strtoul(line, NULL, 10) : 0;
}

/* Linux 6.1 lists the E-cores' PMU even on a chip that has none, and then fails in odd ways. */
static bool read_kind(struct core_kind *kind, const char *folder)
{
	AUTO_ARRAY id_list cpus = { 0 };
	char line[LINE_SIZE];

	kind->type = read_number(folder, kind->pmu, "type");
	if (!kind->type || !read_line(folder, kind->pmu, "cpus", line) ||
	    cpu_list_parse(line, &cpus) < 0)
		return false;
	array_for_each(cpu, &cpus)
		CPU_SET(*cpu, &kind->cpus);
	return true;
}

void pmu_set_read(struct pmu_set *pmus, const char *folder)
{
	struct core_kind kinds[MAX_CORE_PMUS] = { { "cpu_core", "P-cores" },
						  { "cpu_atom", "E-cores" },
						  { "cpu_lowpower", "low-power E-cores" } };

	*pmus = (struct pmu_set){ .lbr_depth = read_number(folder, "cpu", "caps/branches") };
	for (size_t i = 0; i < MAX_CORE_PMUS; i++) {
		if (read_kind(&kinds[i], folder))
			pmus->kinds[pmus->kind_count++] = kinds[i];
		pmus->lbr_depth =
			pmus->lbr_depth ?: read_number(folder, kinds[i].pmu, "caps/branches");
	}
}

struct event_codes pmu_set_generic_codes(const struct pmu_set *pmus,
					 const struct perf_event_attr *attr)
{
	const bool is_generic =
		attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
	struct event_codes codes = { 0 };

	if (!is_generic || attr->config >> PERF_PMU_TYPE_SHIFT)
		return codes;
	for (size_t i = 0; i < pmus->kind_count; i++) {
		const uint64_t pmu = (uint64_t)pmus->kinds[i].type << PERF_PMU_TYPE_SHIFT;

		codes.by_kind[i] = (struct event_code){ true, attr->type, attr->config | pmu };
	}
	return codes;
}

size_t event_codes_count(const struct event_codes *codes)
{
	size_t count = 0;

	for (size_t i = 0; i < MAX_CORE_PMUS; i++)
		count += codes->by_kind[i].exists;
	return count;
}

struct perf_event_attr event_code_apply(const struct event_code *code, struct perf_event_attr attr)
{
	attr.type = code->type;
	attr.config = code->config;
	attr.config1 = code->config1;
	return attr;
}

size_t event_codes_expand(const struct event_codes *codes, const struct perf_event_attr *attr,
			  struct perf_event_attr expanded[MAX_CORE_PMUS])
{
	size_t count = 0;

	expanded[0] = *attr;
	for (size_t i = 0; i < MAX_CORE_PMUS; i++)
		if (codes->by_kind[i].exists)
			expanded[count++] = event_code_apply(&codes->by_kind[i], *attr);
	return MAX(count, 1);
}

bool pmu_counts(const struct perf_event_attr *attr)
{
	return attr->type != PERF_TYPE_SOFTWARE;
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
	const struct event_codes codes = pmu_set_generic_codes(pmus, attr);
	struct perf_event_attr expanded[MAX_CORE_PMUS];
	const size_t count = event_codes_expand(&codes, attr, expanded);

	for (size_t i = 0; i < count; i++) {
		AUTO_CLOSE const int fd = perf_open(&expanded[i], THIS_TASK, ANY_CPU);

		if (fd < 0)
			return fd;
		if (perf_event_is_starved(fd))
			return -EBUSY;
	}
	return 0;
}

/* `unsupported` is the reason if the CPU has branch records, but not with this filter. */
static const char *why_refused(const struct pmu_set *pmus, uint64_t filter, const char *unsupported)
{
	struct perf_event_attr trial = pmu_keeper();

	trial.branch_sample_type = filter;
	switch (-pmu_try(pmus, &trial)) {
	case 0:
		return NULL;
	case ENOMEM:
		return "the kernel has no memory for it";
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
		return pmus->lbr_depth ? unsupported
				       : "this CPU has none, or its hypervisor hides it";
	}
}

const char *pmu_why_no_lbr(const struct pmu_set *pmus)
{
	const char *reason = why_refused(pmus, LBR_CALL_STACK,
					 "this CPU's branch records have no call-stack mode");

	return reason || pmus->lbr_depth ? reason
					 : "sysfs does not give its depth in caps/branches";
}

const char *pmu_why_no_branches(const struct pmu_set *pmus)
{
	return why_refused(pmus, LBR_ALL_BRANCHES,
			   "this CPU's branch records cannot be filtered to user code");
}
