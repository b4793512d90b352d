#include "capture/event_set.h"

#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/scope.h"
#include "capture/sizing.h"

/* Beyond this many threads times CPUs, events of whole CPUs take fewer descriptors. */
#define MAX_PER_THREAD_EVENTS 1024
#define COPIED_STACK_SIZE 32768
#define ALL_USER_REGISTERS 0xff01ffULL
#define RECORD_IDENTITY (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

/* Where an event counts. */
struct scope {
	int task, cpu;
};

/* What to open. */
struct recipe {
	struct perf_event_attr attr;
	struct event_codes codes;
};

static struct perf_event_attr sideband_attr(void)
{
	return (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_DUMMY,
					 .sample_type = RECORD_IDENTITY,
					 .sample_id_all = 1,
					 .exclude_kernel = 1,
					 .mmap = 1,
					 .mmap2 = 1,
					 .build_id = 1,
					 .comm = 1,
					 .comm_exec = 1,
					 .task = 1 };
}

static struct perf_event_attr sampler_attr(const struct event_set *set, size_t index)
{
	struct perf_event_attr attr = set->plan->events.items[index].attr;

	attr.sample_type = PERF_SAMPLE_PERIOD * attr.freq;
	/* Sharing the PMU by turns would leave the LBR with calls missing, and no sign of it. */
	if (pmu_counts(&attr) && plan_has_lbr(set->plan) && !set->has_yielded_lbr) {
		attr.pinned = 1;
		attr.branch_sample_type = LBR_CALL_STACK;
	}
	if (attr.branch_sample_type)
		attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
	if (set->programs) {
		attr.sig_data = index | (pmu_counts(&attr) ? 0 : EVENT_IS_SOFTWARE) |
				(attr.branch_sample_type ? EVENT_HAS_BRANCHES : 0);
		return attr;
	}
	attr.sample_type |= RECORD_IDENTITY | PERF_SAMPLE_IP;
	attr.sample_id_all = 1;
	if (!set->plan->sources)
		return attr;
	attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr.sample_regs_user = ALL_USER_REGISTERS;
	attr.sample_stack_user = COPIED_STACK_SIZE;
	if (!attr.exclude_kernel) {
		attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
		attr.exclude_callchain_user = 1;
	}
	return attr;
}

/* `group` is the ring group that the event writes to, or -1. */
static int connect_event(const struct event_set *set, int fd, const fd_list *role, int group,
			 int cpu)
{
	if (group >= 0 &&
	    ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, rings_owner(set->rings, group, cpu)) != 0)
		return -errno;
	return role == &set->samplers && set->programs ? programs_attach_sampler(set->programs, fd)
						       : 0;
}

/* Returns a negative errno, but not for a thread that has gone or a CPU of another kind. */
static int open_event(struct event_set *set, fd_list *role, struct recipe recipe,
		      struct scope scope, int group)
{
	const bool may_be_other_kind = scope.cpu != ANY_CPU && event_codes_count(&recipe.codes);
	struct perf_event_attr attr = recipe.attr, expanded[MAX_CORE_PMUS];

	attr.disabled = 1;
	attr.read_format = group >= 0 ? PERF_FORMAT_LOST : 0;
	attr.inherit = scope.task != ANY_TASK;
	attr.enable_on_exec = attr.inherit && targets_start_at_exec(set->targets);
	attr.exclude_idle = !attr.inherit && role == &set->samplers && !pmu_counts(&attr);

	const size_t count = event_codes_expand(&recipe.codes, &attr, expanded);

	for (size_t i = 0; i < count; i++) {
		const int fd = perf_open(&expanded[i], scope.task, scope.cpu);

		if (fd == -ESRCH || fd == -ENODEV || (fd == -ENOENT && may_be_other_kind))
			continue;
		if (fd < 0)
			return fd;
		if (!array_push(role, fd)) {
			close(fd);
			return -ENOMEM;
		}

		const int result = connect_event(set, fd, role, group, scope.cpu);

		if (result < 0)
			return result;
		if (!attr.enable_on_exec)
			ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
	}
	return 0;
}

static int open_on_cpus(struct event_set *set, fd_list *role, struct recipe recipe, int task,
			int group)
{
	const id_list *cpus =
		role == &set->samplers ? &set->targets->chosen_cpus : &set->targets->online_cpus;

	array_for_each(cpu, cpus) {
		const int result =
			open_event(set, role, recipe, (struct scope){ task, (int)*cpu }, group);

		if (result < 0)
			return result;
	}
	return 0;
}

static int open_sideband(struct event_set *set, int task, struct error *err)
{
	const int result = open_on_cpus(set, &set->sideband, (struct recipe){ sideband_attr() },
					task, SIDEBAND_GROUP);

	return result < 0 ? perf_open_error(err, result, "perf events") : 0;
}

/* An inherited event can have a ring only if it is bound to a CPU. BPF needs none. */
static int open_samplers(struct event_set *set, int task, struct error *err)
{
	for (size_t i = 0; i < set->plan->events.count; i++) {
		const struct recipe recipe = { sampler_attr(set, i),
					       set->plan->events.items[i].codes };
		const int result = set->programs && task != ANY_TASK
					   ? open_event(set, &set->samplers, recipe,
							(struct scope){ task, ANY_CPU }, -1)
					   : open_on_cpus(set, &set->samplers, recipe, task,
							  set->programs ? -1 : (int)i + 1);

		if (result < 0)
			return perf_open_error(err, result, set->plan->events.items[i].name);
	}
	return 0;
}

static bool needs_keepers(const struct event_set *set)
{
	return set->programs && plan_has_lbr(set->plan);
}

static struct recipe keeper_recipe(const struct event_set *set)
{
	const struct perf_event_attr attr = pmu_keeper();

	return (struct recipe){ attr, pmu_set_generic_codes(&set->plan->pmus, &attr) };
}

static int open_keeper(struct event_set *set, int task)
{
	return open_event(set, &set->keepers, keeper_recipe(set), (struct scope){ task, ANY_CPU },
			  -1);
}

/* A thread that has its events, or inherited them. */
struct adopted {
	uint32_t tid;
	uint64_t since;
};

struct adoption {
	const struct event_set *set;
	struct table threads;
};

/* Events of its own would sample such a thread twice. */
static void note_heir(void *context, const struct perf_event_header *header)
{
	struct adoption *adoption = context;
	struct perf_record record;

	if (header->type != PERF_RECORD_FORK ||
	    perf_record_parse(&adoption->set->layouts[SIDEBAND_GROUP], header, &record) !=
		    PERF_YIELDS_EVENT)
		return;

	const struct adopted *parent = table_find(&adoption->threads, &record.event.other.tid);

	if (parent && parent->since < record.event.time)
		table_add(&adoption->threads, &record.event.tid, NULL);
}

static int adopt(struct event_set *set, uint32_t tid, struct error *err)
{
	if (!set->hears_cpu_wide && open_sideband(set, (int)tid, err) < 0)
		return err->code;

	const int result = needs_keepers(set) ? open_keeper(set, (int)tid) : 0;

	if (result < 0)
		return perf_open_error(err, result, "the LBR");
	return set->samples_cpu_wide ? 0 : open_samplers(set, (int)tid, err);
}

static int list_threads(const id_list *pids, id_list *tids, struct error *err)
{
	tids->count = 0;
	array_for_each(pid, pids) {
		const int result = procfs_list_threads(*pid, tids);

		if (result < 0 && result != -ENOENT && result != -ESRCH)
			return perf_open_error(err, result, "the list of threads");
	}
	return 0;
}

/* Goes round again for the threads that were started meanwhile by one that had no events yet. */
static int adopt_threads(struct event_set *set, id_list *tids, struct error *err)
{
	struct adoption adoption = { set, TABLE_OF(struct adopted, tid) };
	int result = 0;

	for (uint32_t round = 0, known = UINT32_MAX;
	     result == 0 && known != adoption.threads.count && round < 8; round++) {
		result = list_threads(&set->targets->pids, tids, err);
		rings_peek(set->rings, SIDEBAND_GROUP, note_heir, &adoption);
		known = adoption.threads.count;
		for (size_t i = 0; result == 0 && i < tids->count; i++) {
			bool is_new;
			struct adopted *thread =
				table_add(&adoption.threads, &tids->items[i], &is_new);

			if (!thread) {
				result = error_no_memory(err);
			} else if (is_new) {
				result = adopt(set, thread->tid, err);
				thread->since = clock_now();
			}
		}
	}
	table_deinit(&adoption.threads);
	return result;
}

/* Any thread may become a target, so all get keepers, and pass them on to their children. */
static int keep_everything(struct event_set *set, id_list *tids, struct error *err)
{
	AUTO_ARRAY id_list pids = { 0 };
	int result = 0;

	if (set->saves_cpu_wide_lbr) {
		result = open_on_cpus(set, &set->keepers, keeper_recipe(set), ANY_TASK, -1);
		return result < 0 ? perf_open_error(err, result, "the LBR") : 0;
	}
	if (procfs_list_processes(&pids) < 0 || list_threads(&pids, tids, err) < 0)
		return error_set(err, -EIO, "cannot list the running threads");
	for (size_t i = 0; i < tids->count && result != -EMFILE; i++)
		result = open_keeper(set, (int)tids->items[i]);
	if (result != -EMFILE)
		return 0;
	/* The rest of the capture needs descriptors too. */
	for (size_t spare = 0; spare < 256 && set->keepers.count; spare++)
		close(set->keepers.items[--set->keepers.count]);
	log_notice(
		"too few file descriptors to keep every thread's LBR across sleeps; raise `ulimit -n`");
	return 0;
}

static int add_ring_groups(struct event_set *set, struct error *err)
{
	set->layout_count = 1 + (set->programs ? 0 : set->plan->events.count);
	set->layouts = calloc(set->layout_count, sizeof(*set->layouts));
	if (!set->layouts)
		return error_no_memory(err);
	for (size_t i = 0; i < set->layout_count; i++) {
		const struct perf_event_attr attr = i ? sampler_attr(set, i - 1) : sideband_attr();
		const struct ring_group group = {
			&set->layouts[i],
			i ? set->ring_size : sizing_sideband_ring(set->targets->online_cpus.count),
			!i
		};

		perf_layout_init(&set->layouts[i], &attr, i ? i - 1 : 0);
		if (rings_add_group(set->rings, &group, &set->targets->online_cpus, err) < 0)
			return err->code;
	}
	return 0;
}

int event_set_open(struct event_set *set, struct error *err)
{
	const bool is_of_pids = set->targets->kind == TARGET_PIDS;
	AUTO_ARRAY id_list tids = { 0 };

	if (add_ring_groups(set, err) < 0 || list_threads(&set->targets->pids, &tids, err) < 0)
		return err->code;
	set->samples_cpu_wide = !is_of_pids || (set->programs && tids.count > 1 &&
						tids.count * set->targets->online_cpus.count >
							MAX_PER_THREAD_EVENTS);
	/* A thread with any event of its own takes half a microsecond longer over each switch. */
	set->hears_cpu_wide =
		set->samples_cpu_wide || (set->programs && set->traces_switches &&
					  !set->plan->events.count && !needs_keepers(set));
	if (set->hears_cpu_wide && open_sideband(set, ANY_TASK, err) < 0)
		return err->code;
	if (is_of_pids && adopt_threads(set, &tids, err) < 0)
		return err->code;
	if (!is_of_pids && needs_keepers(set) && keep_everything(set, &tids, err) < 0)
		return err->code;
	return set->samples_cpu_wide ? open_samplers(set, ANY_TASK, err) : 0;
}

static void close_all(fd_list *fds)
{
	array_for_each(fd, fds)
		close(*fd);
	array_deinit(fds);
}

void event_set_close(struct event_set *set)
{
	close_all(&set->samplers);
	close_all(&set->keepers);
	close_all(&set->sideband);
	free(take_pointer(set->layouts));
}

void event_set_stop_sampling(struct event_set *set)
{
	close_all(&set->samplers);
	close_all(&set->keepers);
}

static uint64_t sum_losses(const fd_list *fds)
{
	uint64_t sum = 0;

	array_for_each(fd, fds)
		sum += perf_event_losses(*fd);
	return sum;
}

void event_set_settle_losses(const struct event_set *set, uint64_t losses[LOSS_KIND_COUNT])
{
	const uint64_t sideband = sum_losses(&set->sideband), samples = sum_losses(&set->samplers);

	losses[LOSS_SIDEBAND] = MAX(losses[LOSS_SIDEBAND], sideband);
	losses[LOSS_BUFFER_FULL] = MAX(losses[LOSS_BUFFER_FULL], samples);
}

int event_set_sample_cpu_wide(struct event_set *set, struct error *err)
{
	close_all(&set->samplers);
	set->samples_cpu_wide = true;

	const int result = open_samplers(set, ANY_TASK, err);

	if (result == 0 || !plan_has_lbr(set->plan) || set->has_yielded_lbr)
		return result;
	log_notice("going on without the LBR: %s", err->message);
	set->has_yielded_lbr = true;
	close_all(&set->keepers);
	return event_set_sample_cpu_wide(set, err);
}

static bool has_starved_event(const fd_list *fds, size_t most)
{
	for (size_t i = 0; i < MIN(fds->count, most); i++)
		if (perf_event_is_starved(fds->items[i]))
			return true;
	return false;
}

int event_set_check_rivals(struct event_set *set, struct error *err)
{
	const struct perf_event_attr keeper = pmu_keeper();

	if (!plan_has_lbr(set->plan) || set->has_yielded_lbr)
		return 0;
	/* An inherited event starves unseen, but a rival on whole CPUs starves a trial as well. */
	if (!has_starved_event(&set->samplers, 16) && !has_starved_event(&set->keepers, 16) &&
	    pmu_try(&set->plan->pmus, &keeper) != -EBUSY)
		return 0;
	set->has_yielded_lbr = true;
	if (!set->programs) {
		log_notice(
			"another profiler has taken the LBR, and samples are being missed; stop it, or use --unwind cfi,fp");
		return 0;
	}
	log_notice(
		"another profiler has taken the LBR, or the events outnumber the counters: going on without the LBR");
	close_all(&set->keepers);
	return event_set_sample_cpu_wide(set, err);
}
