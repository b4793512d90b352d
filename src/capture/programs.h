/* The BPF programs: loading them, attaching them, and the state that they share with user space. */
#pragma once

#include "bpf/abi.h"
#include "capture/probe.h"

struct programs;

struct programs_options {
	struct settings settings; /* the members that describe the target and the stacks */
	bool takes_samples, takes_switches;
	const struct probe *probes; /* they must outlive the programs */
	size_t probe_count;
	uint32_t first_probe_event;
};

/* Fails with -EPERM if BPF is denied, and -EOPNOTSUPP if this kernel cannot run the programs. */
int programs_load(const struct programs_options *options, struct programs **programs,
		  struct error *err);
void programs_free(struct programs *programs);

/* Loads the object file of the runtime in that row of the table. */
int programs_load_runtime(struct programs *programs, uint32_t row, const void *file, size_t size,
			  struct error *err);

/* Attaches all but the samplers and the uprobes. Nothing is recorded until programs_run. */
int programs_attach(struct programs *programs, struct error *err);

/* Puts the uprobes into one process, or with ANY_TASK into all. */
int programs_attach_uprobes(struct programs *programs, int pid, struct error *err);
void programs_detach_uprobes(struct programs *programs, int pid);

/* Returns 0 or a negative errno. */
int programs_attach_sampler(const struct programs *programs, int perf_fd);
int programs_set_ring(const struct programs *programs, uint32_t cpu, int perf_fd);

void programs_run(struct programs *programs, bool is_running);
void programs_add_target(struct programs *programs, uint32_t pid);
bool programs_is_target(const struct programs *programs, uint32_t pid);

struct counters programs_counters(const struct programs *programs);

/* Readable when a record should be read at once. */
int programs_doorbell_fd(const struct programs *programs);
void programs_answer_doorbell(struct programs *programs);

/* Returns a descriptor that reads as struct sleeper_records, or a negative errno. */
int programs_list_sleepers(const struct programs *programs, struct sleep_starts starts);

/* Whether a sleep is reported only when it ends. See bpf/sleeps/deferred.h. */
bool programs_defer_sleeps(const struct programs *programs);

int programs_table_pages_fd(const struct programs *programs);
int programs_known_files_fd(const struct programs *programs);
int programs_processes_fd(const struct programs *programs);
int programs_runtimes_fd(const struct programs *programs);
