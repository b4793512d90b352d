#include "resolve/resolver.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "process/generated_code.h"
#include "process/procfs.h"
#include "resolve/blocks.h"
#include "resolve/call_leaf.h"
#include "resolve/locks.h"
#include "resolve/proven_mappings.h"
#include "resolve/sleeps.h"
#include "runtime/hosts.h"
#include "runtime/runtimes.h"

#define SWEEP_INTERVAL NS_PER_SECOND
#define TRIM_INTERVAL (5 * NS_PER_SECOND)

struct resolver {
	struct resolve_context context;
	const struct resolver_observer *observer;
	struct process_table processes;
	struct code_store codes;
	struct stack_builder *builder;
	struct proven_mappings proven;
	struct sleeps sleeps;
	struct blocks blocks;
	struct locks locks;
	uint64_t next_sweep, next_trim;
	struct runtime_hosts hosts;
	struct script_names script_names;
};

static void count_user(struct code *code, int change)
{
	code->users += change;
}

struct resolver *resolver_new(const struct resolver_options *options)
{
	struct resolver *resolver = calloc(1, sizeof(*resolver));

	if (!resolver)
		return NULL;
	resolver->context = options->context;
	resolver->observer = options->observer;
	process_table_init(&resolver->processes, count_user);
	code_store_init(&resolver->codes, &runtime_advisor);
	runtime_hosts_init(&resolver->hosts);
	if (options->observer) {
		resolver->hosts.note_ready = options->observer->runtime_ready;
		resolver->hosts.context = options->observer->context;
	}
	script_names_init(&resolver->script_names);
	blocks_init(&resolver->blocks);
	locks_init(&resolver->locks);
	sleeps_init(&resolver->sleeps, options->sleeps,
		    &options->context.run->losses[LOSS_SLEEP_END]);
	resolver->builder = stack_builder_new(&resolver->context, &resolver->script_names);
	if (resolver->builder)
		return resolver;
	resolver_free(resolver);
	return NULL;
}

void resolver_free(struct resolver *resolver)
{
	if (!resolver)
		return;
	stack_builder_free(resolver->builder);
	proven_mappings_deinit(&resolver->proven);
	blocks_deinit(&resolver->blocks);
	locks_deinit(&resolver->locks);
	sleeps_deinit(&resolver->sleeps);
	script_names_deinit(&resolver->script_names);
	runtime_hosts_deinit(&resolver->hosts);
	process_table_deinit(&resolver->processes);
	code_store_deinit(&resolver->codes);
	free(resolver);
}

const struct process_table *resolver_processes(const struct resolver *resolver)
{
	return &resolver->processes;
}

static void forget_program(struct resolver *resolver, uint32_t pid)
{
	const struct resolver_observer *observer = resolver->observer;

	resolver->context.namer.note_exit(resolver->context.namer.self, pid);
	blocks_forget_process(&resolver->blocks, pid);
	runtime_hosts_forget(&resolver->hosts, pid);
	if (observer)
		observer->process_gone(observer->context, pid);
}

static void forget_thread(struct resolver *resolver, uint32_t tid)
{
	stack_builder_forget_thread(resolver->builder, tid);
	sleeps_forget_thread(&resolver->sleeps, tid);
}

static void forget_task(void *context, const struct task *task)
{
	struct resolver *resolver = context;
	const struct process *process = task->process;

	forget_thread(resolver, task->tid);
	if (process->task_count == 1 &&
	    process_table_find(&resolver->processes, process->pid) == process)
		forget_program(resolver, process->pid);
}

/* A binary that is about to be closed gives its names first. */
static void forget_code(void *context, const struct code *code)
{
	struct resolver *resolver = context;
	const struct resolver_observer *observer = resolver->observer;
	const struct namer *namer = &resolver->context.namer;

	if (code->module)
		namer->name_locations(namer->self, resolver->context.catalog);
	runtime_hosts_forget_code(&resolver->hosts, code);
	observer->code_gone(observer->context, code);
}

void resolver_tidy(struct resolver *resolver, uint64_t time)
{
	if (time < resolver->next_sweep)
		return;
	if (resolver->next_sweep)
		process_table_sweep(&resolver->processes, time - SWEEP_INTERVAL, forget_task,
				    resolver);
	resolver->next_sweep = time + SWEEP_INTERVAL;
	if (!resolver->observer || time < resolver->next_trim)
		return;
	resolver->next_trim = time + TRIM_INTERVAL;

	script_names_tidy(&resolver->script_names, time);
	code_store_trim(&resolver->codes, forget_code, resolver);
	image_store_trim(resolver->context.images);
}

static uint32_t add_thread(struct resolver *resolver, struct task *task)
{
	struct catalog *catalog = resolver->context.catalog;
	struct process *process = task->process;

	if (task->thread)
		return task->thread;
	if (resolver->context.is_live && !process->cgroup)
		process->cgroup = procfs_read_cgroup(process->pid);
	task->thread = catalog_add_thread(
		catalog,
		&(struct thread){
			.pid = process->pid,
			.tid = task->tid,
			.comm = catalog_add_string(catalog, task->comm),
			.process_comm = catalog_add_string(catalog, process->comm[0] ? process->comm
										     : task->comm),
			.cgroup = catalog_add_string(catalog, process->cgroup ?: ""),
			.host = catalog_add_string(catalog, resolver->context.run->host) });
	return task->thread;
}

/* A waker need not be a target, and so is not followed. */
static uint32_t add_waker(struct resolver *resolver, const struct event *event)
{
	struct catalog *catalog = resolver->context.catalog;
	struct task *task = table_find(&resolver->processes.tasks, &event->other.tid);

	if (task && event->other.tid && task->process->pid == event->other.pid)
		return add_thread(resolver, task);

	const uint32_t comm = catalog_add_string(catalog, event->other.comm);

	return catalog_add_thread(
		catalog, &(struct thread){ event->other.pid, event->other.tid, comm, comm,
					   .host = catalog_add_string(
						   catalog, resolver->context.run->host) });
}

static int build_sample(struct resolver *resolver, const struct event *event, struct sample *sample,
			struct error *err)
{
	const struct resolver_observer *observer = resolver->observer;
	struct task *task = process_table_task(&resolver->processes, event->pid, event->tid);

	if (!task)
		return error_no_memory(err);
	if (event->comm)
		process_table_rename(&resolver->processes, task, event->comm);
	*sample = (struct sample){ .time = event->time,
				   .period = event->sample.period,
				   .event_type = event->sample.event_type,
				   .thread = add_thread(resolver, task),
				   .cpu = event->sample.cpu,
				   .state = event->sample.state };

	const struct process *proven =
		proven_mappings_view(&resolver->proven, &resolver->processes, task->process, event);
	struct stack_outcome outcome = stack_builder_build(
		resolver->builder, proven,
		runtime_hosts_find(&resolver->hosts, event->pid, event->tid), event, sample);

	if (proven != task->process || task->process->doubted_until == UINT64_MAX)
		outcome =
			(struct stack_outcome){ true, task->process->doubted_until == UINT64_MAX };

	if (resolver->context.catalog->out_of_memory)
		return error_no_memory(err);
	if (!observer || !outcome.used_old_mappings)
		return 0;
	return observer->stack_lagged(observer->context, task->process, outcome, err);
}

static int take_sample(struct resolver *resolver, const struct event *event, struct sample *sample,
		       const struct sample_sink *sink, struct error *err)
{
	struct catalog *catalog = resolver->context.catalog;
	const enum event_unit unit = catalog_event_type(catalog, sample->event_type)->unit;

	sample->call = event->sample.call;
	sample->flags |= unit == UNIT_CALL_TIME ? SAMPLE_IS_SPAN : 0;
	if (unit == UNIT_CALL_TIME || unit == UNIT_BYTES)
		sample->stack = call_leaf_widen(
			catalog, process_table_find(&resolver->processes, event->pid),
			sample->stack);
	if (catalog->out_of_memory)
		return error_no_memory(err);
	if (unit == UNIT_BYTES)
		return blocks_allocate(&resolver->blocks, catalog, event, sample, sink, err);
	return sink->take(sink->context, sample, err);
}

static int take_switch_in(struct resolver *resolver, const struct event *event,
			  const struct sample_sink *sink, struct error *err)
{
	struct sample *sleep =
		event->other.comm ? sleeps_find(&resolver->sleeps, event->tid) : NULL;

	if (sleep && sleep->state == STATE_BLOCKED)
		sleep->waker = add_waker(resolver, event);
	return sleeps_end(&resolver->sleeps, event, sink, err);
}

static int take_sleep(struct resolver *resolver, const struct event *event, struct sample *sample,
		      const struct sample_sink *sink, struct error *err)
{
	const struct catalog *catalog = resolver->context.catalog;

	if (catalog_event_type(catalog, sample->event_type)->unit == UNIT_LOCK_TIME)
		locks_classify(&resolver->locks, &resolver->context,
			       process_table_find(&resolver->processes, event->pid), &event->sample,
			       sample);
	if (catalog->out_of_memory)
		return error_no_memory(err);
	if (sleeps_begin(&resolver->sleeps, event, sample, sink, err) < 0)
		return err->code;
	return event->sample.sleep.weight ? take_switch_in(resolver, event, sink, err) : 0;
}

static int take_stack(struct resolver *resolver, const struct event *event,
		      const struct sample_sink *sink, struct error *err)
{
	struct sample sample;
	const int result = build_sample(resolver, event, &sample, err);

	if (result < 0)
		return result;
	if (event->kind == EVENT_SAMPLE)
		return take_sample(resolver, event, &sample, sink, err);
	if (event->kind == EVENT_SWITCH_OUT)
		return take_sleep(resolver, event, &sample, sink, err);

	struct sample *sleep = sleeps_find(&resolver->sleeps, event->other.tid);

	if (sleep)
		sleep->waker_stack = sample.stack;
	return 0;
}

static struct code *find_code(struct resolver *resolver, uint32_t pid,
			      const struct mapping_event *mapping, uint64_t *address)
{
	struct binary *binary = image_store_map(resolver->context.images, pid, mapping, address);

	return binary ? code_store_get(&resolver->codes, binary) : NULL;
}

const struct code *resolver_prepare_file(struct resolver *resolver, const char *path)
{
	uint64_t address;
	struct code *code =
		find_code(resolver, 0, &(struct mapping_event){ .path = path }, &address);

	if (code) {
		code_prepare(code);
		runtime_hosts_note_mapping(&resolver->hosts, NULL, 0,
					   &(struct mapping){ .code = code });
	}
	return code;
}

/*
 * A runtime knows best how its generated code is walked, and at an attach it is listed after that
 * code. False when memory runs out.
 */
static bool watch_generated_code(const struct resolver *resolver, struct process *process,
				 const struct runtime_host *host, const struct event *event,
				 bool is_generated)
{
	if (!(resolver->context.run->sources & USE_CODE) ||
	    (host && (host->runtime->step || host->setup.has_frameless_jit))) {
		generated_code_free(take_pointer(process->generated));
		return true;
	}
	if (!is_generated)
		return true;
	if (!generated_code_watch(&process->generated, host))
		return false;
	if (host && host->runtime->makes_stubs)
		stub_areas_note_mapping(
			&process->generated->stubs, event->tid,
			(struct address_range){ event->mapping.start, event->mapping.end });
	return true;
}

static bool take_mapping(struct resolver *resolver, const struct event *event)
{
	struct task *task = process_table_task(&resolver->processes, event->pid, event->tid);
	struct mapping mapping = { event->mapping.start, event->mapping.end };

	resolver->context.namer.note_mapping(resolver->context.namer.self, event->pid,
					     resolver->context.is_live, &event->mapping);
	mapping.code = find_code(resolver, event->pid, &event->mapping, &mapping.address);
	if (!task || !mapping.code ||
	    !process_table_map(&resolver->processes, task->process, mapping))
		return false;
	task->process->settled_time =
		MAX(task->process->settled_time, mapping.code->binary->settled_time);

	const enum jit_frames frames = runtime_jit_frames(mapping.code->binary);

	task->process->is_live = resolver->context.is_live;
	task->process->has_framed_jit |= frames != JIT_FRAMES_UNKNOWN;
	if (!resolver->context.is_live) {
		task->process->has_frameless_jit |= frames == JIT_KEEPS_RBP_BY_FLAG;
		return true;
	}
	if (!runtime_hosts_note_mapping(&resolver->hosts, task->process, event->tid, &mapping))
		return false;

	const struct runtime_host *host =
		runtime_hosts_find(&resolver->hosts, event->pid, event->tid);

	task->process->has_frameless_jit = host && host->setup.has_frameless_jit;
	return watch_generated_code(resolver, task->process, host, event,
				    mapping.code->binary->kind == MODULE_JIT);
}

/* The copy may not be filled in yet, but then it is reported again when it loses write access. */
static bool may_be_moved_text(struct process *process, const struct mapping_event *mapping)
{
	const struct mapping *old = process_find_mapping(process, mapping->start);

	if (old && old->code->binary->image && !mapping->build_id.size &&
	    (mapping_is_anonymous(mapping->path) || text_ends_with(mapping->path, " (deleted)")))
		process->replaced_text = (struct address_range){ mapping->start, mapping->end };
	return mapping->start == process->replaced_text.start &&
	       mapping->end == process->replaced_text.end;
}

static bool take_any_mapping(struct resolver *resolver, const struct event *event)
{
	struct process *process = process_table_find(&resolver->processes, event->pid);
	struct event moved = *event;
	char path[PATH_MAX];

	if (resolver->context.is_live && process && may_be_moved_text(process, &event->mapping) &&
	    procfs_find_moved_text(event, path, &moved.mapping))
		return take_mapping(resolver, &moved);
	return take_mapping(resolver, event);
}

/* False when memory runs out. */
static bool follow_process(struct resolver *resolver, const struct event *event)
{
	struct process_table *processes = &resolver->processes;
	struct task *task;

	switch (event->kind) {
	case EVENT_MAPPING:
		return take_any_mapping(resolver, event);
	case EVENT_FORK:
		forget_thread(resolver, event->tid);
		if (event->pid == event->tid && process_table_find(processes, event->pid))
			forget_program(resolver, event->pid);
		return process_table_fork(processes, event) &&
		       runtime_hosts_note_fork(&resolver->hosts, event->other.pid, event->pid);
	case EVENT_EXEC:
		stack_builder_forget_thread(resolver->builder, event->tid);
		forget_program(resolver, event->pid);
		return process_table_exec(processes, event);
	case EVENT_COMM:
		task = process_table_task(processes, event->pid, event->tid);
		if (task)
			process_table_rename(processes, task, event->comm);
		return task;
	case EVENT_EXIT:
		/* It is running, so a sleep under way has lost its end. */
		sleeps_forget_thread(&resolver->sleeps, event->tid);
		task = table_find(&processes->tasks, &event->tid);
		if (task)
			task->exit_time = MAX(event->time, 1);
		return true;
	default:
		return true;
	}
}

int resolver_take(struct resolver *resolver, const struct event *event,
		  const struct sample_sink *sink, struct error *err)
{
	resolver_tidy(resolver, event->time);
	switch (event->kind) {
	case EVENT_SAMPLE:
	case EVENT_SWITCH_OUT:
	case EVENT_WAKING:
		return take_stack(resolver, event, sink, err);
	case EVENT_SWITCH_IN:
		return take_switch_in(resolver, event, sink, err);
	case EVENT_FREE:
		return blocks_free(&resolver->blocks, resolver->context.catalog, event, sink, err);
	case EVENT_RUNTIME_NOTE:
		return script_names_take_note(&resolver->script_names, event)
			       ? 0
			       : error_no_memory(err);
	case EVENT_LOST:
		resolver->context.run->losses[event->lost.kind] += event->lost.count;
		if (resolver->context.is_live && event->lost.kind == LOSS_SIDEBAND &&
		    !event->lost.count)
			process_table_doubt(&resolver->processes, clock_now());
		return 0;
	default:
		return follow_process(resolver, event) ? 0 : error_no_memory(err);
	}
}

void resolver_note_rescan(struct resolver *resolver, uint32_t pid, uint64_t time)
{
	struct process *process = process_table_find(&resolver->processes, pid);

	if (process && process->doubted_until == UINT64_MAX)
		process->doubted_until = time;
}

int resolver_flush_sleeps(struct resolver *resolver, uint64_t time, const struct sample_sink *sink,
			  struct error *err)
{
	return sleeps_flush(&resolver->sleeps, time, sink, err);
}

bool resolver_move(struct resolver *resolver, struct catalog_import *import, uint32_t kernel_module)
{
	table_for_each(struct task, task, &resolver->processes.tasks)
		task->thread = 0;
	code_store_forget_modules(&resolver->codes);
	resolver->context.catalog = import->to;
	resolver->context.kernel_module = kernel_module;
	script_names_start_over(&resolver->script_names);
	stack_builder_start_over(resolver->builder);
	locks_start_over(&resolver->locks);
	return sleeps_move(&resolver->sleeps, import) && blocks_move(&resolver->blocks, import);
}
