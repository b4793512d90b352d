#include "capture/programs.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <bpf/bpf.h>

#include "base/scope.h"
#include "capture/kernel_btf.h"
#include "capture/kernel_version.h"
#include "capture/perf_open.h"
#include "capture/programs_calls.h"
#include "capture/programs_state.h"
#include "capture/sizing.h"

#define FIRST_PID_NAMESPACE 0xeffffffc
#define TRAIL_COUNT 251

DEFINE_RELEASE(programs)

__attribute__((format(printf, 2, 0))) static int print_libbpf(enum libbpf_print_level level,
							      const char *format, va_list args)
{
	return level == LIBBPF_WARN && getenv("LBRSTACK_DEBUG") ? vfprintf(stderr, format, args)
								: 0;
}

static int choose_probe_programs(struct programs *programs, struct settings *settings,
				 struct error *err)
{
	const struct programs_options *options = &programs->options;
	unsigned tracepoint_count = 0;

	for (size_t i = 0; i < options->probe_count; i++) {
		const struct probe *probe = &options->probes[i];
		struct bpf_program *program = programs_choose_for_probe(programs, probe);

		if (probe->kind == PROBE_SYSCALL) {
			if (settings->syscall_events[probe->syscall_number])
				return error_usage(err, "%s is given twice", probe->text);
			settings->syscall_events[probe->syscall_number] =
				options->first_probe_event + i + 1;
		} else if (probe->kind == PROBE_TRACEPOINT) {
			if (tracepoint_count == MAX_TRACEPOINTS)
				return error_usage(err,
						   "at most %d tracepoints can be probed at once",
						   MAX_TRACEPOINTS);
			settings->tracepoint_events[tracepoint_count] =
				options->first_probe_event + i;
			program = tracepoint_program(programs, tracepoint_count++);
		}
		bpf_program__set_autoload(program, true);
	}
	return 0;
}

static uint32_t own_pid_namespace(void)
{
	struct stat status;

	if (stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == FIRST_PID_NAMESPACE)
		return 0;
	return status.st_ino;
}

static void size_walkers(const struct programs *programs, uint32_t cpu_count,
			 struct settings *settings)
{
	const struct programs_options *options = &programs->options;
	const struct profiler *skeleton = programs->skeleton;

	settings->cpu_count = cpu_count;
	settings->spare_walkers = sizing_spare_walkers(
		cpu_count, options->takes_samples + options->takes_switches, options->probe_count);

	const uint32_t walker_count = cpu_count + settings->spare_walkers;

	settings->rules_per_walker = sizing_rules_per_walker(walker_count);
	bpf_map__set_max_entries(skeleton->maps.walkers, walker_count);
	bpf_map__set_max_entries(skeleton->maps.cached_rules,
				 walker_count * settings->rules_per_walker);
	bpf_map__set_max_entries(skeleton->maps.kernel_stacks,
				 options->takes_switches ? cpu_count * CACHED_KERNEL_STACKS : 1);
}

static void choose_sleep_programs(const struct programs *programs)
{
	const struct programs_options *options = &programs->options;
	const struct profiler *skeleton = programs->skeleton;
	const __auto_type all = &skeleton->progs;
	struct bpf_program *const needed[] = { all->on_switch, all->on_waking,
					       all->on_delivery_start, all->on_delivery_end,
					       all->list_sleepers };

	for (size_t i = 0; i < COUNT_OF(needed); i++)
		bpf_program__set_autoload(needed[i], options->takes_switches);
	bpf_map__set_max_entries(skeleton->maps.deferred_sleeps,
				 options->settings.may_defer_sleeps ? DEFERRED_SLEEP_SLOTS : 1);
	if (!options->settings.may_defer_sleeps)
		return;

	struct btf *btf = kernel_btf_new();

	bpf_program__set_autoload(kernel_btf_traces_resuming(btf) ? all->on_tracepoint_resume
								  : all->on_kprobe_resume,
				  true);
	kernel_btf_free(btf);
}

static int configure(struct programs *programs, bool restarts_lbr, struct error *err)
{
	const struct programs_options *options = &programs->options;
	struct profiler *skeleton = programs->skeleton;
	struct settings *settings = &skeleton->rodata_settings->settings;
	const int cpu_count = libbpf_num_possible_cpus();

	if (cpu_count == -ENOENT || cpu_count == -EINVAL)
		return error_set(err, -EOPNOTSUPP,
				 "/sys/devices/system/cpu/possible is empty or missing");
	if (cpu_count < 0)
		return perf_open_error(err, cpu_count, "the list of CPUs");
	*settings = options->settings;
	settings->pid_namespace = own_pid_namespace();
	settings->trail_count = settings->sources & USE_STITCH ? TRAIL_COUNT : 1;
	bpf_map__set_max_entries(skeleton->maps.rings, cpu_count);
	size_walkers(programs, cpu_count, settings);
	bpf_map__set_max_entries(skeleton->maps.trails, settings->trail_count);

	bpf_program__set_autoload(skeleton->progs.on_sample, options->takes_samples);
	bpf_program__set_autoload(skeleton->progs.on_fork, settings->target_kind == TARGET_PIDS);
	choose_sleep_programs(programs);

	const int result = choose_probe_programs(programs, settings, err);

	bpf_program__set_autoload(skeleton->progs.after_uprobe_step,
				  restarts_lbr && programs_have_uprobes(programs));
	programs_prepare_calls(programs);
	return result;
}

/* libbpf tries out the kernel's features, and takes a lack of descriptors for a missing one. */
static bool has_few_descriptors(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < 64;
}

int programs_load_error(struct error *err, int code)
{
	if (code == -EINVAL && has_few_descriptors())
		code = -EMFILE;
	if (code == -EMFILE || code == -ENFILE)
		return perf_open_error(err, code, "the BPF programs");
	if (code == -ENOMEM)
		return error_no_memory(err);
	if (code == -EPERM)
		return error_set(
			err, code,
			"BPF is not permitted; run as root, or add CAP_BPF and CAP_PERFMON");
	return error_set(
		err, -EOPNOTSUPP,
		"this kernel refuses the BPF programs (%s); they need Linux 6.1 with BTF, and LBRSTACK_DEBUG=1 shows more",
		strerror(-code));
}

/* libbpf would take a while to find this out, and could not tell it from other failures. */
static int try_privilege(void)
{
	const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					    { .code = BPF_JMP | BPF_EXIT } };
	AUTO_CLOSE const int fd = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "GPL", nothing,
						COUNT_OF(nothing), NULL);

	return MIN(fd, 0);
}

static int open_and_load(struct programs *programs, bool restarts_lbr, struct error *err)
{
	profiler__destroy(programs->skeleton);
	programs->skeleton = profiler__open();
	if (!programs->skeleton)
		return programs_load_error(err, -errno);
	if (configure(programs, restarts_lbr, err) < 0)
		return err->code;

	const int result = profiler__load(programs->skeleton);

	/* Not every kernel can trace its own functions. */
	if (result < 0 && bpf_program__autoload(programs->skeleton->progs.after_uprobe_step))
		return open_and_load(programs, false, err);
	return result < 0 ? programs_load_error(err, result) : 0;
}

static int ignore_ring(void *context, void *bytes, size_t size)
{
	(void)context, (void)bytes, (void)size;
	return 0;
}

int programs_load(const struct programs_options *options, struct programs **loaded,
		  struct error *err)
{
	AUTO(programs_release) struct programs *programs = calloc(1, sizeof(*programs));

	if (!programs)
		return error_no_memory(err);
	libbpf_set_print(print_libbpf);
	programs->options = *options;

	const int privilege = try_privilege();

	if (privilege < 0)
		return programs_load_error(err, privilege);
	if (kernel_version_check(err) < 0 ||
	    open_and_load(programs, options->settings.sources & USE_LBR, err) < 0)
		return err->code;
	programs->doorbell = ring_buffer__new(bpf_map__fd(programs->skeleton->maps.doorbell),
					      ignore_ring, NULL, NULL);
	if (!programs->doorbell)
		return programs_load_error(err, -errno);
	*loaded = take_pointer(programs);
	return 0;
}

void programs_free(struct programs *programs)
{
	if (!programs)
		return;
	array_for_each(attachment, &programs->attachments)
		attachment_deinit(attachment);
	array_deinit(&programs->attachments);
	bpf_link__destroy(programs->sleepers);
	ring_buffer__free(programs->doorbell);
	profiler__destroy(programs->skeleton);
	free(programs);
}

int programs_set_ring(const struct programs *programs, uint32_t cpu, int perf_fd)
{
	return bpf_map_update_elem(bpf_map__fd(programs->skeleton->maps.rings), &cpu, &perf_fd,
				   BPF_ANY);
}

void programs_run(struct programs *programs, bool is_running)
{
	__atomic_store_n(&programs->skeleton->bss->is_running, is_running, __ATOMIC_SEQ_CST);
}

void programs_add_target(struct programs *programs, uint32_t pid)
{
	__atomic_fetch_or(&programs->skeleton->bss->target_pids[pid % MAX_PIDS / 64],
			  1ULL << (pid % 64), __ATOMIC_SEQ_CST);
}

bool programs_is_target(const struct programs *programs, uint32_t pid)
{
	return programs->skeleton->bss->target_pids[pid % MAX_PIDS / 64] >> (pid % 64) & 1;
}

/* The kernel skips a tracepoint's program while that is running already, as under an interrupt. */
static uint64_t count_skipped_hits(const struct programs *programs)
{
	uint64_t skipped = 0;
	unsigned index = 0;

	for (size_t i = 0; i < programs->options.probe_count; i++) {
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);

		if (programs->options.probes[i].kind == PROBE_TRACEPOINT)
			bpf_obj_get_info_by_fd(
				bpf_program__fd(tracepoint_program(programs, index++)), &info,
				&size);
		skipped += info.recursion_misses;
	}
	return skipped;
}

struct counters programs_counters(const struct programs *programs)
{
	struct counters counters = programs->skeleton->data_counters->counters;

	counters.busy += count_skipped_hits(programs);
	return counters;
}

int programs_doorbell_fd(const struct programs *programs)
{
	return ring_buffer__epoll_fd(programs->doorbell);
}

void programs_answer_doorbell(struct programs *programs)
{
	ring_buffer__consume(programs->doorbell);
}

int programs_list_sleepers(const struct programs *programs, struct sleep_starts starts)
{
	programs->skeleton->bss->wanted_starts = starts;
	return bpf_iter_create(bpf_link__fd(programs->sleepers));
}

bool programs_defer_sleeps(const struct programs *programs)
{
	return programs->skeleton->bss->can_defer;
}

int programs_table_pages_fd(const struct programs *programs)
{
	return bpf_map__fd(programs->skeleton->maps.table_pages);
}

int programs_known_files_fd(const struct programs *programs)
{
	return bpf_map__fd(programs->skeleton->maps.known_files);
}

int programs_processes_fd(const struct programs *programs)
{
	return bpf_map__fd(programs->skeleton->maps.processes);
}
