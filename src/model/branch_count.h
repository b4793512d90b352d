/*
 * Taken branches, counted. Samples bring them, but only their sums are kept, in the catalog whose
 * ids they use. So they grow with the code that ran, and not with time.
 */
#pragma once

#include "model/catalog_import.h"

/* Recordings hold these values: append only. */
enum branch_kind {
	BRANCH_UNKNOWN,
	BRANCH_CONDITIONAL,
	BRANCH_JUMP,
	BRANCH_INDIRECT_JUMP,
	BRANCH_CALL,
	BRANCH_INDIRECT_CALL,
	BRANCH_RETURN,
	BRANCH_TRAP, /* an interrupt or a system call, or the return from one */
};

/* Not every CPU tells of predictions or of cycles, so each has its own number of cases. */
struct branch_sums {
	uint64_t count;
	uint64_t judged, mispredicted;
	uint64_t timed, cycles;
};

/* A branch, and the straight run from its target to the next taken branch. */
struct branch_count {
	uint32_t thread; /* or a pool of them */
	uint32_t event_type;
	uint32_t from, to; /* locations */
	uint32_t run_end;  /* the location of the next branch; 0 if that is not known */

	/* Not part of the identity. */
	uint32_t kind;
	struct branch_sums sums; /* the predictions are the branch's, and the cycles the run's */
};

static inline void branch_sums_add(struct branch_sums *sums, const struct branch_sums *more)
{
	sums->count += more->count;
	sums->judged += more->judged;
	sums->mispredicted += more->mispredicted;
	sums->timed += more->timed;
	sums->cycles += more->cycles;
}

/* A pool stands for all threads with the same names, cgroup and host. */
static inline struct thread thread_pool_of(struct thread thread)
{
	thread.pid = thread.tid = 0;
	return thread;
}

/* "conditional", "indirect-call" and so on. */
const char *branch_kind_name(enum branch_kind kind);

void catalog_count_branch(struct catalog *catalog, const struct branch_count *branch);

/* Adds all of one catalog's counts to another's. */
void catalog_import_branches(struct catalog_import *import);
