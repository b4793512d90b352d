/*
 * The program that the self-test profiles. Its chain of calls is assembly with no unwind data and
 * no frame pointers, so only the LBR can get through it, and each phase ends in a leaf of its own.
 */
#pragma once

#include <stdint.h>

#define CHAIN_LENGTH 48
#define LINK_SIZE 64

enum phase {
	PHASE_SAMPLING,
	PHASE_SLEEP,
	PHASE_MIGRATION,
	PHASE_SNAPSHOT,
	PHASE_OVERFLOW,
	PHASE_STITCHING,
	PHASE_COUNT
};

/* The links lie LINK_SIZE apart, each calling the next. After them come the leaves, by phase. */
extern const char self_test_chain[];

/* How many links lie between a phase's leaf and its first caller. */
unsigned self_test_depth(enum phase phase);

void self_test_load_run(void);
