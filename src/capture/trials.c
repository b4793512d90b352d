#include "capture/trials.h"

#include <sched.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/scope.h"
#include "capture/cpu_model.h"
#include "capture/kernel_btf.h"
#include "capture/pmu.h"
#include "capture/programs.h"

#define WIDE_TARGETS "-a, -C, --comm and --cgroup"

static struct perf_event_attr trial_event(uint32_t type, uint64_t config)
{
	return (struct perf_event_attr){ .type = type,
					 .config = config,
					 .sample_period = 1000000,
					 .disabled = 1,
					 .exclude_kernel = 1,
					 .exclude_hv = 1 };
}

void trials_describe_machine(struct diagnosis *diagnosis)
{
	const struct perf_event_attr cycles =
		trial_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
	struct utsname system;
	struct pmu_set pmus;

	if (uname(&system) == 0)
		snprintf(diagnosis->kernel, sizeof(diagnosis->kernel), "%s", system.release);
	cpu_model_name(diagnosis->cpu_model);
	pmu_set_read(&pmus, PMU_FOLDER);
	diagnosis->paranoid_level = kernel_setting("perf_event_paranoid", 2);
	diagnosis->has_pmu = pmu_try(&pmus, &cycles) == 0;

	const struct perf_event_attr keeper = pmu_keeper();
	const int lbr = pmu_try(&pmus, &keeper);

	/* A rival or a missing privilege does not make the hardware go away. */
	diagnosis->lbr_depth = lbr == 0 || lbr == -EBUSY || lbr == -EACCES ? pmus.lbr_depth : 0;
}

static bool try_open(struct diagnosis *diagnosis, const char *id, const char *gives,
		     struct perf_event_attr attr, int task)
{
	AUTO_CLOSE const int fd =
		perf_open(&attr, task, task == ANY_TASK ? sched_getcpu() : ANY_CPU);
	struct error err;

	if (fd < 0)
		perf_open_error(&err, fd, "perf events");
	return diagnosis_add(diagnosis, id, fd >= 0, "%s", fd < 0 ? err.message : gives);
}

static bool try_programs(struct diagnosis *diagnosis, const char *id, const char *gives,
			 struct programs_options options, const char *probe_text)
{
	struct programs *programs = NULL;
	struct probe probe = { 0 };
	struct error err;

	options.settings.sources =
		USE_FP | USE_CFI | (diagnosis->lbr_depth ? USE_LBR | USE_STITCH : 0);
	options.settings.target_kind = TARGET_PIDS;
	options.probes = &probe;
	options.probe_count = !!probe_text;

	const bool is_ok = (!probe_text || probe_init(&probe, probe_text, MEASURE_HITS,
						      &(id_list){ 0 }, &err) == 0) &&
			   programs_load(&options, &programs, &err) == 0 &&
			   programs_attach(programs, &err) == 0 &&
			   programs_attach_uprobes(programs, getpid(), &err) == 0;

	programs_free(programs);
	probe_deinit(&probe);
	return diagnosis_add(diagnosis, id, is_ok, "%s", is_ok ? gives : err.message);
}

static bool try_lbr(struct diagnosis *diagnosis)
{
	struct pmu_set pmus;

	pmu_set_read(&pmus, PMU_FOLDER);

	const char *obstacle = pmu_why_no_lbr(&pmus);

	diagnosis_add(
		diagnosis, "pmu", diagnosis->has_pmu, "%s",
		diagnosis->has_pmu
			? (pmus.kind_count > 1 ? "cycles, on each kind of core" : "cycles")
			: "no hardware events, so cpu-clock is sampled; in a VM, turn on the virtual PMU");
	if (obstacle)
		return diagnosis_add(
			diagnosis, "lbr", false,
			"no LBR: %s; call stacks need Intel Haswell or later, and in a VM the host's CPU model",
			obstacle);

	struct btf *btf = kernel_btf_new();

	diagnosis_add(diagnosis, "lbr", true,
		      "call stacks of %u entries; with -a they are kept by %s", pmus.lbr_depth,
		      kernel_btf_saves_cpu_wide_lbr(btf) ? "the kernel"
							 : "an event on each thread");
	kernel_btf_free(btf);
	return true;
}

static void try_kernel_names(struct diagnosis *diagnosis)
{
	AUTO_FCLOSE FILE *symbols = fopen("/proc/kallsyms", "re");
	char line[512];
	bool has_addresses = false;

	/* The per-CPU symbols that come first may have address 0 for everyone. */
	for (int i = 0; symbols && i < 8 && !has_addresses && fgets(line, sizeof(line), symbols);
	     i++)
		has_addresses = strtoull(line, NULL, 16);
	diagnosis_add(
		diagnosis, "kernel-names", has_addresses, "%s",
		has_addresses
			? "/proc/kallsyms"
			: "/proc/kallsyms hides its addresses; run as root, or add CAP_SYSLOG");
}

void trials_run(struct diagnosis *diagnosis)
{
	struct perf_event_attr clock = trial_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
	const struct programs_options none = { 0 };

	diagnosis->can_record =
		try_open(diagnosis, "perf-events", "this user's own processes", clock, THIS_TASK);
	clock.exclude_kernel = 0;
	try_open(diagnosis, "kernel-frames", "samples in the kernel too", clock, THIS_TASK);

	const bool has_lbr = try_lbr(diagnosis);

	diagnosis->has_bpf = try_programs(diagnosis, "bpf", "stacks are walked in the kernel",
					  (struct programs_options){ .takes_samples = true }, NULL);
	if (diagnosis->has_bpf)
		try_open(diagnosis, "whole-system", WIDE_TARGETS, clock, ANY_TASK);
	else
		diagnosis_add(diagnosis, "whole-system", false, WIDE_TARGETS " need BPF");
	try_programs(diagnosis, "off-cpu", "--off-cpu and --wall",
		     (struct programs_options){ .takes_switches = true }, NULL);
	try_programs(diagnosis, "tracepoints", "--probe syscall: and tracepoint:", none,
		     "syscall:getppid");
	try_programs(diagnosis, "uprobes", "--probe uprobe: and usdt:", none,
		     "uprobe:libc:getppid");
	try_kernel_names(diagnosis);
	if (!diagnosis->can_record)
		snprintf(diagnosis->verdict, sizeof(diagnosis->verdict),
			 "This user cannot record here.");
	else
		snprintf(
			diagnosis->verdict, sizeof(diagnosis->verdict),
			"record will sample %s, and unwind %s with %s.eh_frame and frame pointers.",
			diagnosis->has_pmu ? "cycles" : "cpu-clock",
			diagnosis->has_bpf ? "in BPF" : "copies of the stack",
			has_lbr ? "the LBR, " : "");
}
