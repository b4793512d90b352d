// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Functions and loops for code that is compiled both for BPF and for user space.
 *
 *   CHECKED_ONCE                  starts a function that BPF's verifier checks once, on its own
 *   REQUIRE(state)                is its first line, since the verifier expects a NULL there
 *   LOOP_BODY(name, type, state)  declares the body of a loop, which gets a `type *state`
 *   REPEAT(times, body, state)    calls it up to `times` times, until it returns LOOP_STOP
 *
 * BPF nests at most 8 calls, and each CHECKED_ONCE and each REPEAT is one.
 */
#pragma once

#define LOOP_GO_ON 0
#define LOOP_STOP 1

#ifdef __bpf__

#include "bpf/kernel_types.h"

#define CHECKED_ONCE __noinline
#define REQUIRE(state) \
	if (!(state))  \
	return LOOP_STOP

/* bpf_loop passes only a pointer to the stack, and wants to see that the result is 0 or 1. */
#define LOOP_BODY(name, type, state)                                           \
	static __always_inline int name(__typeof__(type) *(state));            \
	static long name##_turn(uint32_t turn, __typeof__(type) *const *frame) \
	{                                                                      \
		long result = name(*frame);                                    \
                                                                               \
		(void)turn;                                                    \
		barrier_var(result);                                           \
		return result & 1;                                             \
	}                                                                      \
	static __always_inline int name(__typeof__(type) *(state))

#define REPEAT(times, body, state)                        \
	do {                                              \
		__typeof__(state) frame_ = (state);       \
                                                          \
		bpf_loop(times, body##_turn, &frame_, 0); \
	} while (0)

#else

#define CHECKED_ONCE static
#define REQUIRE(state) (void)(state)
#define LOOP_BODY(name, type, state) static int name(__typeof__(type) *(state))
#define REPEAT(times, body, state)                                            \
	for (uint32_t turns_ = (times); turns_ && body(state) == LOOP_GO_ON;) \
	turns_--
#define barrier_var(variable) (void)(variable)

#endif
