// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What the programs for --timed and --memory and user space hand to each other. */
#pragma once

#include "bpf/abi.h"
#include "bpf/calls/values.h"

#define MAX_OPEN_CALLS (1 << 16)
#define MAX_LIVE_BLOCKS (1 << 20)

/* Without -c, the distance between samples starts short, and doubles as they get too many. */
#define LEAST_SAMPLE_BYTES 128
#define MAX_DOUBLINGS 12
#define BLOCKS_PER_DOUBLING (MAX_LIVE_BLOCKS / 16)

/* Which way a probed instruction goes on. All but a conditional branch count as taken. */
enum site_way {
	WAY_TAKEN = 1 << 0,
	WAY_NOT_TAKEN = 1 << 1,
	WAY_EITHER = WAY_TAKEN | WAY_NOT_TAKEN,
};

#define NO_CONDITION 16

/* Where a function's arguments are. */
enum call_convention {
	CONVENTION_UNKNOWN,
	CONVENTION_C,
	CONVENTION_GO,
	CONVENTION_SYSCALL,
};

/* What an allocator's function does with its arguments. */
enum allocator_form {
	TAKES_SIZE,	      /* malloc(size) */
	TAKES_COUNT_AND_SIZE, /* calloc(count, size) */
	TAKES_SIZE_SECOND,    /* memalign(alignment, size) */
	RESIZES,	      /* realloc(block, size) */
	STORES_BLOCK,	      /* posix_memalign(&block, alignment, size) */
	FREES,		      /* free(block) */
};

/* What a probed instruction stands for. It travels as the probe's cookie. */
union site_role {
	uint64_t cookie;
	struct {
		uint16_t event;
		uint16_t height; /* from the stack pointer up to the return address */
		/* Sets of site_ways. */
		uint8_t enters : 2, leaves : 2;
		uint8_t convention : 2;
		uint8_t is_in_loop : 1; /* one call can enter here many times */
		uint8_t condition;	/* a branch's, as x86 numbers them, or NO_CONDITION */
		uint8_t result; /* the register that will be returned, or GENERAL_REGISTERS */
		uint8_t allocator_form;
	};
};

/* RECORD_CALL comes just before its stack's record, with its time. RECORD_FREE has no stack. */
struct call_record {
	struct record_head head;
	struct call_values values;
};

struct block_key {
	uint64_t address, pid;
};

/* Each CPU has its own. */
struct call_counters {
	uint64_t entered, returned; /* timed calls, or allocations */
	uint64_t frees, traps;
	uint64_t tracked, released, untracked; /* blocks that were sampled */
	uint64_t shortest;   /* nanoseconds in one allocation: nearly all of that is one trap */
	uint64_t paid_until; /* when the samples so far would end, at the wanted rate */
};
