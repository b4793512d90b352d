#include "process/process.h"

#include <stdio.h>
#include <string.h>

#include "base/sorted.h"
#include "process/generated_code.h"

struct process_entry {
	uint32_t pid;
	struct process *process;
};

void process_table_init(struct process_table *table, void (*count_user)(struct code *, int change))
{
	*table = (struct process_table){ .processes = TABLE_OF(struct process_entry, pid),
					 .tasks = TABLE_OF(struct task, tid),
					 .count_user = count_user };
}

static void unmap_all(struct process_table *table, struct process *process)
{
	array_for_each(mapping, &process->mappings)
		table->count_user(mapping->code, -1);
	array_deinit(&process->mappings);
	generated_code_free(process->generated);
	process->generated = NULL;
	process->has_framed_jit = process->has_frameless_jit = false;
	process->version = ++table->last_version;
}

static void leave_process(struct process_table *table, struct process *process)
{
	if (!process || --process->task_count)
		return;

	struct process_entry *entry = table_find(&table->processes, &process->pid);

	/* A newer process may have the pid by now. */
	if (entry && entry->process == process)
		table_remove(&table->processes, entry);
	unmap_all(table, process);
	free(process->cgroup);
	free(process);
}

void process_table_deinit(struct process_table *table)
{
	table_for_each(struct task, task, &table->tasks)
		leave_process(table, task->process);
	table_deinit(&table->tasks);
	table_deinit(&table->processes);
}

struct process *process_table_find(const struct process_table *table, uint32_t pid)
{
	const struct process_entry *entry = table_find(&table->processes, &pid);

	return entry ? entry->process : NULL;
}

/* Starts a task afresh. With no `process`, that is new too. */
static struct task *start_task(struct process_table *table, uint32_t pid, uint32_t tid,
			       struct process *process)
{
	struct task *task = table_add(&table->tasks, &tid, NULL);

	if (task && !process) {
		process = calloc(1, sizeof(*process));

		struct process_entry *entry =
			process ? table_add(&table->processes, &pid, NULL) : NULL;

		if (!entry) {
			free(process);
			if (!task->process)
				table_remove(&table->tasks, task);
			return NULL;
		}
		*process = (struct process){ .pid = pid,
					     .version = ++table->last_version,
					     .doubted_until = table->loss_end ? UINT64_MAX : 0 };
		entry->process = process;
	}
	if (!task)
		return NULL;
	process->task_count++;
	leave_process(table, task->process);
	*task = (struct task){ .tid = tid, .process = process };
	memcpy(task->comm, process->comm, COMM_SIZE);
	return task;
}

struct task *process_table_task(struct process_table *table, uint32_t pid, uint32_t tid)
{
	struct task *task = table_find(&table->tasks, &tid);

	if (task && task->process->pid == pid)
		return task;
	return start_task(table, pid, tid, process_table_find(table, pid));
}

static bool inherit(struct process_table *table, struct process *child,
		    const struct process *parent)
{
	if (!array_reserve(&child->mappings, parent->mappings.count))
		return false;
	array_for_each(mapping, &parent->mappings) {
		table->count_user(mapping->code, 1);
		child->mappings.items[child->mappings.count++] = *mapping;
	}
	child->version = parent->version;
	if (parent->generated &&
	    !generated_code_watch(&child->generated, parent->generated->is_left_to_walker))
		return false;
	child->doubted_until = parent->doubted_until;
	child->settled_time = parent->settled_time;
	child->may_have_execed = parent->may_have_execed;
	child->is_live = parent->is_live;
	child->has_framed_jit = parent->has_framed_jit;
	child->has_frameless_jit = parent->has_frameless_jit;
	return true;
}

struct task *process_table_fork(struct process_table *table, const struct event *fork)
{
	const bool is_thread = fork->pid == fork->other.pid || fork->pid != fork->tid;
	const struct task *parent = table_find(&table->tasks, &fork->other.tid);
	char comm[COMM_SIZE] = "";

	if (parent)
		memcpy(comm, parent->comm, COMM_SIZE);

	struct task *task = start_task(table, fork->pid, fork->tid,
				       is_thread ? process_table_find(table, fork->pid) : NULL);
	const struct process *parent_process = process_table_find(table, fork->other.pid);

	if (!task)
		return NULL;
	if (comm[0])
		process_table_rename(table, task, comm);
	if (!is_thread && parent_process && !inherit(table, task->process, parent_process))
		return NULL;
	return task;
}

struct task *process_table_exec(struct process_table *table, const struct event *exec)
{
	struct task *task = process_table_task(table, exec->pid, exec->tid);

	if (!task)
		return NULL;
	/* A thread that execs takes the leader's id, and its own is never reported as gone. */
	if (task->process->task_count > 1)
		table_for_each(struct task, other, &table->tasks)
			if (other->process == task->process && !other->exit_time)
				other->exit_time = exec->time;
	task->exit_time = 0;
	unmap_all(table, task->process);
	process_table_rename(table, task, exec->comm);
	task->process->doubted_until = exec->time < table->loss_end ? UINT64_MAX : 0;
	task->process->may_have_execed = false;
	return task;
}

void process_table_rename(struct process_table *table, struct task *task, const char *comm)
{
	struct process *process = task->process;

	if (strncmp(task->comm, comm, COMM_SIZE - 1) == 0)
		return;
	snprintf(task->comm, COMM_SIZE, "%s", comm);
	task->thread = 0;
	if (task->tid != process->pid)
		return;
	process->may_have_execed |= process->comm[0] && process->doubted_until == UINT64_MAX;
	memcpy(process->comm, task->comm, COMM_SIZE);
	if (process->task_count > 1)
		table_for_each(struct task, other, &table->tasks)
			if (other->process == process)
				other->thread = 0;
}

void process_table_doubt(struct process_table *table, uint64_t end)
{
	table->loss_end = end;
	table_for_each(struct process_entry, entry, &table->processes) {
		entry->process->may_have_execed &= entry->process->doubted_until == UINT64_MAX;
		entry->process->doubted_until = UINT64_MAX;
	}
}

/* The index of the first mapping that ends after the address. */
static size_t first_ending_after(const struct process *process, uint64_t address)
{
	return sorted_count_up_to(process->mappings.items, process->mappings.count, end, address);
}

const struct mapping *process_find_mapping(const struct process *process, uint64_t address)
{
	const size_t index = first_ending_after(process, address);

	if (index < process->mappings.count && process->mappings.items[index].start <= address)
		return &process->mappings.items[index];
	return NULL;
}

static bool continues(const struct mapping *old, const struct mapping *new)
{
	return old->code == new->code &&mapping_module_address(old, new->start) == new->address;
}

/* A JIT's area is reported whole each time that it grows, which leaves the older part as it was. */
static uint32_t version_of(const struct mapping *new, const struct mapping *covered, size_t count,
			   uint32_t now)
{
	uint32_t version = 0;

	for (size_t i = 0; i < count; i++)
		version = MAX(version, continues(&covered[i], new) ? covered[i].version : now);
	return version ?: now;
}

bool process_table_map(struct process_table *table, struct process *process, struct mapping mapping)
{
	const struct mapping *same = process_find_mapping(process, mapping.start);

	/* A JIT reports its pages again at each mprotect. */
	if (mapping.start >= mapping.end ||
	    (same && same->end >= mapping.end && continues(same, &mapping)))
		return true;
	if (!array_reserve(&process->mappings, 2))
		return false;

	struct mapping *items = process->mappings.items, pieces[3];
	const size_t first = first_ending_after(process, mapping.start);
	size_t end = first, piece_count = 0;

	while (end < process->mappings.count && items[end].start < mapping.end)
		end++;
	process->version = ++table->last_version;
	mapping.version = version_of(&mapping, items + first, end - first, process->version);
	if (first < end && items[first].start < mapping.start) {
		pieces[piece_count] = items[first];
		pieces[piece_count++].end = mapping.start;
	}
	pieces[piece_count++] = mapping;
	if (first < end && items[end - 1].end > mapping.end) {
		pieces[piece_count] = items[end - 1];
		pieces[piece_count].address = mapping_module_address(&items[end - 1], mapping.end);
		pieces[piece_count++].start = mapping.end;
	}
	for (size_t i = 0; i < piece_count; i++)
		table->count_user(pieces[i].code, 1);
	for (size_t i = first; i < end; i++)
		table->count_user(items[i].code, -1);
	memmove(items + first + piece_count, items + end,
		(process->mappings.count - end) * sizeof(*items));
	memcpy(items + first, pieces, piece_count * sizeof(*items));
	process->mappings.count += piece_count - (end - first);
	return true;
}

void process_table_sweep(struct process_table *table, uint64_t time,
			 void (*forgetting)(void *context, const struct task *task), void *context)
{
	for (uint32_t i = table->tasks.count; i-- > 0;) {
		struct task *task = table_at(&table->tasks, i);

		if (!task->exit_time || task->exit_time >= time)
			continue;
		forgetting(context, task);
		leave_process(table, task->process);
		table_remove(&table->tasks, task);
	}
}
