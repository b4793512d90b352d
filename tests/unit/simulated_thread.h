/*
 * A thread that calls, returns and jumps at random, on a stack whose locals are never cleared, with
 * an LBR that behaves as the hardware's does. Its true stack is known at every moment.
 */
#pragma once

#include "resolve/walker.h"

#define SIMULATED_FUNCTIONS 24
#define SIMULATED_DEPTH 120
#define SIMULATED_WORDS (SIMULATED_DEPTH * 40)

/* What the walker may know of a function. */
enum code_style {
	STYLE_CFI = 1 << 0,	      /* unwind data; reuses rbp */
	STYLE_FRAME_POINTER = 1 << 1, /* no unwind data */
	STYLE_MEASURED = 1 << 2,      /* neither, but its frame's size is known from its code */
	STYLE_OPAQUE = 1 << 3,	      /* nothing at all; reuses rbp */
	STYLE_QUIET = 1 << 4,	      /* nothing at all; leaves rbp alone */
};

struct simulated_thread {
	unsigned seed;
	unsigned lbr_depth;
	struct {
		enum code_style style;
		unsigned words; /* of its frame, without the return address */
	} functions[SIMULATED_FUNCTIONS];

	unsigned depth;
	struct {
		unsigned function;
		uint64_t return_addr, rsp, rbp;
	} frames[SIMULATED_DEPTH]; /* root first */
	unsigned branch_count;
	struct branch branches[MAX_BRANCHES]; /* newest first */
	uint64_t registers[REGISTER_COUNT];
	uint64_t stack[SIMULATED_WORDS];
};

/* `styles` is a set of code_styles to draw from. */
void simulated_init(struct simulated_thread *thread, unsigned seed, unsigned styles,
		    unsigned lbr_depth);

unsigned simulated_random(struct simulated_thread *thread, unsigned bound);
void simulated_call(struct simulated_thread *thread);
void simulated_return(struct simulated_thread *thread);

/* Leaves frames as longjmp does, with their LBR entries still there. */
void simulated_jump(struct simulated_thread *thread, unsigned frames);

/* The sample points into the thread. */
struct raw_sample simulated_sample(struct simulated_thread *thread);

/* Suits struct walker_input, with the thread as its context. */
struct rule simulated_rule(const void *context, uint64_t address);

unsigned simulated_function_at(uint64_t address);
