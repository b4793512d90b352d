/* Processes, their threads and their executable mappings, as of the last event. */
#pragma once

#include "binary/image.h"
#include "model/event.h"

#define COMM_SIZE 16

/* A mapping's binary. Here it is only counted. */
struct code;

struct generated_code;

struct mapping {
	uint64_t start, end;
	uint64_t address; /* the module's address for `start` */
	struct code *code;
	uint32_t version; /* the process's, since when nothing else has been here */
};

struct process {
	uint32_t pid;
	uint32_t version; /* rises with each change; where it is equal, so are the mappings */
	uint32_t task_count;
	ARRAY(struct mapping) mappings; /* by address, without overlaps */
	/* Until then, mappings may be missing or out of date. UINT64_MAX until they are read again.
	 */
	uint64_t doubted_until;
	uint64_t settled_time; /* the latest of its binaries' */
	bool may_have_execed;  /* it got a new name while it was in doubt */
	bool lacks_unproven;   /* this is a view from proven_mappings.h */
	char comm[COMM_SIZE];
	struct address_range replaced_text; /* where anonymous code last took a file's place */
	struct generated_code *generated;   /* NULL unless it has some that can be read */
	char *cgroup;			    /* NULL until it is looked up */
	bool is_live;			    /* its memory can be read */
	bool has_framed_jit;	/* it has a runtime whose generated code keeps rbp, unless: */
	bool has_frameless_jit; /* rbp may lead past callers in its generated code */
};

struct task {
	uint32_t tid;
	uint32_t thread; /* in the current catalog; 0 until it is needed, and after a new name */
	struct process *process;
	uint64_t exit_time; /* 0 while it lives */
	char comm[COMM_SIZE];
};

struct process_table {
	struct table processes, tasks;
	uint32_t last_version;
	uint64_t loss_end; /* of the last time that records of mappings were lost, or 0 */
	void (*count_user)(struct code *code, int change);
};

void process_table_init(struct process_table *table, void (*count_user)(struct code *, int change));
void process_table_deinit(struct process_table *table);

struct process *process_table_find(const struct process_table *table, uint32_t pid);

/* These return the event's task, which lasts until the table changes. NULL means no memory. */
struct task *process_table_task(struct process_table *table, uint32_t pid, uint32_t tid);
struct task *process_table_fork(struct process_table *table, const struct event *fork);
struct task *process_table_exec(struct process_table *table, const struct event *exec);

void process_table_rename(struct process_table *table, struct task *task, const char *comm);

/* Records of any process's mappings may be lost from now until `end`. */
void process_table_doubt(struct process_table *table, uint64_t end);

/* Sets the mapping's version. False when memory runs out. */
bool process_table_map(struct process_table *table, struct process *process,
		       struct mapping mapping);

/*
 * Forgets the tasks that exited before `time`, telling `forgetting` first. They are kept a while
 * because a thread is still sampled after the kernel reports its exit.
 */
void process_table_sweep(struct process_table *table, uint64_t time,
			 void (*forgetting)(void *context, const struct task *task), void *context);

const struct mapping *process_find_mapping(const struct process *process, uint64_t address);

static inline uint64_t mapping_module_address(const struct mapping *mapping, uint64_t address)
{
	return address - mapping->start + mapping->address;
}
