#include "bench/load_code.h"

#include <unistd.h>
#include <x86intrin.h>

#include "base/array.h"

#ifndef WITHOUT_FRAME_POINTERS
#define LOAD_ENTRY load_with_frame_pointers
#define SPOIL_RBP()
#else
#define LOAD_ENTRY load_without_frame_pointers
/* As real code does, so that no frame-pointer walk succeeds by luck. */
#define SPOIL_RBP() __asm__ volatile("mov $4, %%ebp" ::: "rbp")
#endif

#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE __attribute__((always_inline)) inline

/* Shorter gaps are the load's own work. Longer ones are another task's turn. */
#define SHORTEST_STALL 1000
#define LONGEST_STALL 500000

/* A few microseconds, so that two samples never fall under one visit. */
#define STEPS_PER_VISIT 100

static ALWAYS_INLINE void watch_clock(struct load_state *state)
{
	const uint64_t now = __rdtsc(), gap = now - state->last_tick;

	if (gap > SHORTEST_STALL && gap < LONGEST_STALL)
		state->stalled_ticks += gap;
	state->last_tick = now;
}

static ALWAYS_INLINE uint64_t next_random(uint64_t value)
{
	return value * 6364136223846793005 + 1442695040888963407;
}

static NOINLINE void inner_call(void)
{
	__asm__ volatile("");
}

static NOINLINE void outer_call(void)
{
	for (int i = 0; i < 4; i++)
		inner_call();
}

static ALWAYS_INLINE void step(const struct load_state *state)
{
	char byte = 0;

	switch (state->load->work) {
	case WORK_SPIN:
		for (int i = 0; i < 64; i++)
			__asm__ volatile("");
		break;
	case WORK_CALL:
		for (int i = 0; i < 8; i++)
			outer_call();
		break;
	case WORK_SWITCH:
		if (write(state->to_partner, &byte, 1) != 1 ||
		    read(state->from_partner, &byte, 1) != 1)
			_exit(EXIT_FAILURE);
	}
}

static NOINLINE void work(struct load_state *state)
{
	const bool stays = state->load->path_count == 1;
	const uint64_t steps = stays ? state->steps : MIN(state->steps, STEPS_PER_VISIT);

	for (uint64_t i = 0; i < steps; i++) {
		step(state);
		watch_clock(state);
	}
	state->steps -= steps;
}

typedef void level_function(struct load_state *state, uint32_t depth, uint64_t path);

#define LEVEL_BITS 4
static level_function *const levels[1 << LEVEL_BITS];

/* `path` chooses the function at each depth. */
static ALWAYS_INLINE void descend(struct load_state *state, uint32_t depth, uint64_t path)
{
	path = next_random(path);
	watch_clock(state);
	if (depth)
		levels[path >> (64 - LEVEL_BITS)](state, depth - 1, path);
	else
		work(state);
	watch_clock(state);
}

/* Functions differ in the size of their locals. */
#define FOR_EACH_LEVEL(apply)                                                                    \
	apply(8) apply(12) apply(16) apply(20) apply(24) apply(28) apply(32) apply(40) apply(48) \
		apply(56) apply(64) apply(80) apply(96) apply(128) apply(200) apply(400)

#define DEFINE_LEVEL(size)                                                                \
	static void level_##size(struct load_state *state, uint32_t depth, uint64_t path) \
	{                                                                                 \
		char locals[size];                                                        \
                                                                                          \
		__asm__ volatile("" : "=m"(locals));                                      \
		SPOIL_RBP();                                                              \
		descend(state, depth, path);                                              \
	}
#define NAME_LEVEL(size) level_##size,

FOR_EACH_LEVEL(DEFINE_LEVEL)

static level_function *const levels[1 << LEVEL_BITS] = { FOR_EACH_LEVEL(NAME_LEVEL) };

void *LOAD_ENTRY(void *argument)
{
	/* The leaf, this function, and the two of libc's that start a thread. */
	const uint32_t other_frames = 4;
	struct load_state *state = argument;

	for (uint64_t random = __rdtsc(); state->steps; random = next_random(random))
		descend(state, state->load->depth - other_frames,
			(random >> 16) % state->load->path_count);
	return NULL;
}
