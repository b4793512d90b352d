/*
 * A thread's true call stack, kept by watching each instruction that it runs. It uses no unwind
 * data and none of lbrstack's analysis.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum call_kind {
	CALL_MADE,
	CALL_INTERRUPTED, /* `return_addr` is the instruction that a signal interrupted */
	CALL_PLANTED,	  /* the word on top of a new stack, which no call put there */
	CALL_UNKNOWN,	  /* the thread went to a stack whose calls were not watched */
};

/* A call that has not returned. A stack is its newest call, and NULL is the empty one. */
struct call {
	struct call *caller;
	uint64_t slot, return_addr, target;
	uint64_t caller_sp; /* how low the caller's own stack went; for most calls, the slot */
	enum call_kind kind;
	bool is_on_new_stack; /* the caller changed stacks before it made this call */
	bool may_have_jumped; /* with its frame gone, as a tail call does */
	bool has_run_new_code;
};

struct shadow {
	pid_t tid;
	struct call *top;
	uint64_t left_sp; /* where the newest function left its stack for another, or 0 */
};

enum instruction_kind {
	INSTRUCTION_PLAIN,
	INSTRUCTION_CALL,
	INSTRUCTION_RETURN,
	INSTRUCTION_JUMP,
	INSTRUCTION_BRANCH,
	INSTRUCTION_INDIRECT_JUMP,
	INSTRUCTION_LOADS_SP,
	INSTRUCTION_SIGRETURN,
};

struct position {
	uint64_t pc, sp;
};

/* Takes in an instruction that has run. Returns whether it left frames as longjmp does. */
bool shadow_follow(struct shadow *shadow, enum instruction_kind kind, struct position before,
		   struct position after);

/* The thread has gone from `before` to the first instruction of a signal's handler. */
void shadow_enter_handler(struct shadow *shadow, struct position before, struct position after);

/*
 * Makes `stack` the thread's, if each of its return addresses is in its slot. `shift` is how far
 * its newest part has moved since: Go moves a stack when that grows.
 */
bool shadow_resume(struct shadow *shadow, struct call *stack, int64_t shift);

bool stack_is_known(const struct call *stack);

/* Zeros where the memory cannot be read. */
void read_thread(pid_t tid, uint64_t address, void *buffer, size_t size);
