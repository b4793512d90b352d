#include <string.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/scope.h"
#include "capture/capture_state.h"
#include "capture/cpu_model.h"
#include "capture/inheritance.h"
#include "capture/kernel_btf.h"
#include "capture/named_runtime.h"
#include "capture/probe_allocator.h"
#include "capture/sizing.h"
#include "capture/sleepers.h"

DEFINE_RELEASE(capture)

void capture_free(struct capture *capture)
{
	if (!capture)
		return;
	event_set_close(&capture->events);
	programs_free(capture->programs);
	rings_free(capture->rings);
	rule_loader_deinit(&capture->loader);
	runtime_loader_deinit(&capture->runtimes);
	array_for_each(decoder, &capture->decoders)
		bpf_decoder_deinit(decoder);
	array_deinit(&capture->decoders);
	array_for_each(probe, &capture->probes)
		probe_deinit(probe);
	array_deinit(&capture->probes);
	array_deinit(&capture->event_types);
	plan_deinit(&capture->plan);
	targets_deinit(&capture->targets);
	free(capture);
}

static bool has_probe(const struct capture *capture, const char *text)
{
	array_for_each(probe, &capture->probes)
		if (strcmp(probe->text, text) == 0)
			return true;
	return false;
}

static enum probe_measure measure_of(const struct capture_options *options)
{
	if (!options->is_timed)
		return MEASURE_HITS;
	return options->reads_values ? MEASURE_TIME_AND_VALUES : MEASURE_TIME;
}

static int find_probes(struct capture *capture, struct error *err)
{
	const id_list no_pids = { 0 };

	if (!array_reserve(&capture->probes, capture->options->probes.count + 1))
		return error_no_memory(err);
	if (capture->options->memory)
		return probe_init_allocators(&capture->probes.items[capture->probes.count++],
					     &capture->targets, capture->options->target.command,
					     err);
	array_for_each(text, &capture->options->probes)
		if (!has_probe(capture, *text) &&
		    probe_init(&capture->probes.items[capture->probes.count++], *text,
			       measure_of(capture->options),
			       capture->targets.command.pid ? &no_pids : &capture->targets.pids,
			       err) < 0)
			return err->code;
	return 0;
}

/* The option that cannot do without BPF, or NULL. */
static const char *option_needing_bpf(const struct capture *capture)
{
	static const char *const targets[] = {
		[TARGET_ALL] = "-a", [TARGET_COMM] = "--comm", [TARGET_CGROUP] = "--cgroup"
	};

	if (capture->options->locks || capture->options->memory)
		return capture->options->locks ? "--locks" : "--memory";
	if (capture->options->mode != MODE_ON_CPU)
		return capture->options->mode == MODE_WALL ? "--wall" : "--off-cpu";
	return capture->probes.count ? "--probe" : targets[capture->targets.kind];
}

/* A stack that is taken at the end of a sleep has no LBR, and comes after its waker's. */
static bool may_defer_sleeps(const struct capture *capture)
{
	const struct capture_options *options = capture->options;
	const uint32_t sources = capture->plan.sources;

	return options->mode != MODE_ON_CPU && shortest_whole_sleep(options->sleeps) &&
	       !options->waker_stacks && !options->lone_stacks &&
	       (!(sources & USE_LBR) || (sources & USE_CODE));
}

static struct programs_options choose_programs(struct capture *capture)
{
	const struct capture_options *options = capture->options;
	struct programs_options chosen = {
		.settings = { .sources = capture->plan.sources,
			      .target_kind = capture->targets.kind,
			      .lbr_depth = MIN(capture->plan.pmus.lbr_depth, MAX_BRANCHES),
			      .cgroup_id = capture->targets.cgroup_id,
			      .keeps_lone_stacks = options->lone_stacks,
			      .keeps_waker_stacks = options->waker_stacks,
			      .sends_arguments = options->reads_values,
			      .only_futexes = options->locks,
			      .may_defer_sleeps = may_defer_sleeps(capture),
			      .sleeps = options->sleeps,
			      .sample_bytes = options->period,
			      .slower_than = options->slower_than,
			      .is_urgent = options->is_urgent },
		.takes_samples = capture->plan.events.count,
		.takes_switches = options->mode != MODE_ON_CPU,
		.probes = capture->probes.items,
		.probe_count = capture->probes.count,
		.first_probe_event = capture->plan.events.count,
	};

	memcpy(chosen.settings.comm, capture->targets.comm, TASK_NAME_SIZE);
	if (capture_is_system_wide(capture) &&
	    (chosen.takes_switches || chosen.probe_count || options->is_urgent))
		chosen.settings.ignored_pid = getpid();
	capture->events.traces_switches = chosen.takes_switches;
	if (plan_has_lbr(&capture->plan)) {
		struct btf *btf = kernel_btf_new();

		chosen.settings.lbr_state_offset = kernel_btf_lbr_state_offset(btf);
		capture->events.saves_cpu_wide_lbr = kernel_btf_saves_cpu_wide_lbr(btf);
		kernel_btf_free(btf);
	}
	return chosen;
}

static int load_programs(struct capture *capture, struct error *err)
{
	const struct programs_options chosen = choose_programs(capture);
	const int result = programs_load(&chosen, &capture->programs, err);

	if (result == 0) {
		rule_loader_init(&capture->loader, capture->programs);
		runtime_loader_init(&capture->runtimes, capture->programs);
		array_for_each(pid, &capture->targets.pids)
			programs_add_target(capture->programs, *pid);
		return programs_attach(capture->programs, err);
	}
	if (result != -EPERM && result != -EOPNOTSUPP)
		return result;
	if (option_needing_bpf(capture))
		return error_set(err, result, "%s needs BPF, but %s", option_needing_bpf(capture),
				 err->message);
	/* A runtime's frames lie outside the stack, and only BPF can read them in time. */
	capture->plan.sources &= ~SOURCE_BIT(SOURCE_RUNTIME);
	log_notice(
		"copying 32 KB of stack for each sample, which costs more and cuts larger stacks, because %s",
		err->message);
	return 0;
}

/* Loading BPF takes a while, in which a server may have started more children. */
static int add_latest_children(struct capture *capture, struct error *err)
{
	if (!capture->options->target.children)
		return 0;
	if (targets_add_descendants(&capture->targets, err) < 0)
		return err->code;
	array_for_each(pid, &capture->targets.pids)
		if (capture->programs)
			programs_add_target(capture->programs, *pid);
	return 0;
}

static uint32_t ring_size(const struct capture *capture)
{
	return sizing_sample_ring(capture->targets.online_cpus.count,
				  capture->options->buffer_size);
}

static int open_bpf_rings(struct capture *capture, struct error *err)
{
	capture->bpf_group =
		rings_add_group(capture->rings, &(struct ring_group){ .size = ring_size(capture) },
				&capture->targets.online_cpus, err);
	if (capture->bpf_group < 0)
		return err->code;
	array_for_each(cpu, &capture->targets.online_cpus) {
		const int fd = rings_owner(capture->rings, capture->bpf_group, *cpu);
		const int result = fd < 0 ? 0 : programs_set_ring(capture->programs, *cpu, fd);

		if (result < 0)
			return error_system(err, result, "cannot give BPF its buffers");
	}
	return 0;
}

/* Only a uprobe that is in every process reaches a command's children before they run. */
static int set_uprobes(struct capture *capture, struct error *err)
{
	if (!probes_each_process(capture))
		return programs_attach_uprobes(capture->programs, ANY_TASK, err);
	array_for_each(pid, &capture->targets.pids)
		if (programs_attach_uprobes(capture->programs, (int)*pid, err) < 0 &&
		    !(capture->options->target.children && err->code == -ESRCH))
			return err->code;
	return 0;
}

static int open_event_set(struct capture *capture, struct error *err)
{
	struct event_set *events = &capture->events;

	event_set_close(events);
	rings_free(capture->rings);
	capture->rings = rings_new();
	if (!capture->rings)
		return error_no_memory(err);
	events->plan = &capture->plan;
	events->targets = &capture->targets;
	events->programs = capture->programs;
	events->rings = capture->rings;
	events->ring_size = ring_size(capture);
	return event_set_open(events, err);
}

/* The trial got the LBR, but the kernel can still refuse it to an event or to a target. */
static int open_without_lbr(struct capture *capture, struct error *err)
{
	char obstacle[128];

	if (!plan_has_lbr(&capture->plan) || capture->options->sources)
		return err->code;
	snprintf(obstacle, sizeof(obstacle), "the kernel refuses it: %s", strerror(-err->code));
	return plan_drop_lbr(&capture->plan, capture->options, obstacle, err)
		       ?: open_event_set(capture, err);
}

static int open_events(struct capture *capture, struct error *err)
{
	if (open_event_set(capture, err) < 0 && open_without_lbr(capture, err) < 0)
		return err->code;
	if (capture->programs &&
	    (open_bpf_rings(capture, err) < 0 || set_uprobes(capture, err) < 0))
		return err->code;
	return rings_start(capture->rings, err);
}

static void describe_run(const struct capture *capture)
{
	struct run *run = capture->run;
	struct utsname system;

	targets_describe(&capture->options->target, run->command, sizeof(run->command));
	if (uname(&system) == 0) {
		snprintf(run->host, sizeof(run->host), "%s", system.nodename);
		snprintf(run->kernel, sizeof(run->kernel), "%s", system.release);
	}
	cpu_model_name(run->cpu_model);
	run->mode = capture->options->mode;
	run->sources = capture->plan.sources;
	run->lbr_depth = plan_has_lbr(&capture->plan) ? capture->plan.pmus.lbr_depth : 0;
	run->has_lone_stacks = capture->options->lone_stacks;
}

int capture_open(const struct capture_options *options, struct run *run, struct capture **opened,
		 struct error *err)
{
	AUTO(capture_release) struct capture *capture = calloc(1, sizeof(*capture));

	if (!capture)
		return error_no_memory(err);
	capture->options = options;
	capture->run = run;
	capture->bpf_group = -1;
	if (targets_init(&capture->targets, &options->target, err) < 0)
		return err->code;
	/* Each thread and binary takes descriptors. */
	inheritance_raise_descriptor_limit();
	if (find_probes(capture, err) < 0 || plan_init(&capture->plan, options, err) < 0 ||
	    load_programs(capture, err) < 0 || add_latest_children(capture, err) < 0 ||
	    open_events(capture, err) < 0)
		return err->code;
	describe_run(capture);
	*opened = take_pointer(capture);
	return 0;
}

static bool add_event_type(struct capture *capture, struct catalog *catalog, const char *name,
			   enum event_unit unit)
{
	const struct event_type type = { catalog_add_string(catalog, name), unit };

	return array_push(&capture->event_types, catalog_add_event_type(catalog, &type));
}

bool capture_use_catalog(struct capture *capture, struct catalog *catalog)
{
	const enum run_mode mode = capture->options->mode;
	bool is_added = true;

	capture->event_types.count = 0;
	if (capture->options->locks)
		return add_event_type(capture, catalog, "locks", UNIT_LOCK_TIME);
	if (capture->options->memory)
		return add_event_type(capture, catalog, "allocated", UNIT_BYTES);
	if (mode != MODE_ON_CPU)
		return add_event_type(capture, catalog,
				      mode == MODE_WALL ? "wall-clock" : "off-cpu",
				      UNIT_NANOSECONDS);
	array_for_each(event, &capture->plan.events)
		is_added &= add_event_type(capture, catalog, event->name, event->unit);
	array_for_each(probe, &capture->probes)
		is_added &= add_event_type(capture, catalog, probe->text,
					   capture->options->is_timed ? UNIT_CALL_TIME : UNIT_HITS);
	return is_added;
}

struct rule_loader *capture_rule_loader(struct capture *capture)
{
	return capture->programs ? &capture->loader : NULL;
}

struct runtime_loader *capture_runtime_loader(struct capture *capture)
{
	return capture->plan.sources & SOURCE_BIT(SOURCE_RUNTIME) ? &capture->runtimes : NULL;
}

bool capture_is_system_wide(const struct capture *capture)
{
	return capture->targets.kind != TARGET_PIDS;
}

bool capture_samples_kernel(const struct capture *capture)
{
	array_for_each(event, &capture->plan.events)
		if (!event->attr.exclude_kernel)
			return true;
	return capture->options->mode != MODE_ON_CPU && !capture->options->locks;
}

void capture_list_files(struct capture *capture, void (*found)(void *context, const char *path),
			void *context)
{
	const struct command *command = &capture->targets.command;
	char program[PATH_MAX];

	if (!command->pid || !capture->plan.sources)
		return;
	command_list_files(command, command->path, found, context);

	const struct runtime *runtime =
		named_runtime_find(capture->options->target.command, program);

	if (!runtime)
		return;
	if (strcmp(program, command->path) != 0)
		command_list_files(command, program, found, context);
	/* The program may be only a script that starts the true one, as pyenv's are. */
	if (capture_runtime_loader(capture))
		runtime_loader_load_program(&capture->runtimes, runtime);
}

int capture_describe_targets(struct capture *capture, const struct event_sink *sink,
			     struct error *err)
{
	const bool is_system_wide = capture_is_system_wide(capture);
	AUTO_ARRAY id_list everyone = { 0 };
	size_t unreadable = 0;

	if (targets_start_at_exec(&capture->targets))
		return 0;
	if (is_system_wide && procfs_list_processes(&everyone) < 0)
		return error_set(err, -EIO, "cannot list the running processes; is /proc mounted?");
	array_for_each(pid, is_system_wide ? &everyone : &capture->targets.pids) {
		const int result = procfs_describe(*pid, clock_now(), sink, err);

		if (result == -EACCES && is_system_wide)
			unreadable++;
		else if (result < 0)
			return result;
	}
	if (unreadable)
		log_notice(
			"may not read the mappings of %zu processes, whose stacks will be cut; add CAP_SYS_PTRACE",
			unreadable);
	return 0;
}

int capture_start(struct capture *capture, const struct event_sink *sink, struct error *err)
{
	struct run *run = capture->run;

	if (capture->plan.fallback[0])
		log_notice("%s", capture->plan.fallback);
	run->start_time = run->end_time = clock_now();
	run->start_epoch_time = clock_read(CLOCK_REALTIME);
	capture->awaits_exec = targets_start_at_exec(&capture->targets);
	if (capture->programs)
		programs_run(capture->programs, true);
	if (run->mode != MODE_ON_CPU && !capture->awaits_exec &&
	    sleepers_describe(capture->programs, &capture->runtimes, (struct sleep_starts){ 0 },
			      &(struct event){ .time = run->start_time,
					       .sample.event_type = capture->event_types.items[0] },
			      sink, err) < 0)
		return err->code;
	return capture->targets.command.pid ? command_release(&capture->targets.command, err) : 0;
}

int capture_end_command(struct capture *capture, int patience_ms)
{
	command_end(&capture->targets.command, patience_ms);
	return capture->targets.command.status;
}
