// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The input, the result and the working state of one walk. See walk.h. */
#pragma once

#include "bpf/walk/rule.h"

#define MAX_DEPTH 1024
#define MAX_BRANCHES 32
/* Enough for a copy to be read ahead in, as ahead.h does. */
#define COPIED_CODE_WORDS 8
/* A frame is a word, and a second one if the LBR knows what it called. */
#define MAX_WORDS (MAX_DEPTH + MAX_BRANCHES)

/* The same bits as SOURCE_BIT gives. */
enum walk_source {
	USE_LBR = 1 << 1,
	USE_FP = 1 << 2,
	USE_CFI = 1 << 3,
	USE_STITCH = 1 << 4,
	USE_CODE = 1 << 8,
	USE_RUNTIME = 1 << 9,
};

/* How a frame was found, which tells user space what is left to check. */
enum step_kind {
	STEP_LEAF,
	STEP_CFI,
	STEP_FP,	  /* out of a function that is known to keep rbp */
	STEP_JIT,	  /* by rbp, out of generated code */
	STEP_GUESS,	  /* by rbp, out of any other function: callers may be missing */
	STEP_LBR,	  /* an LBR entry, in the slot that a rule names */
	STEP_SEARCH,	  /* an LBR entry, found by searching the stack */
	STEP_INTERRUPTED, /* an instruction that a signal interrupted */
	STEP_TARGET,	  /* no frame: what the frame before it called */
	STEP_CODE, /* by a rule from analysis: the slot must hold the return of a call that fits */
	STEP_RUNTIME, /* out of generated code, by its runtime's own tables */
};

enum walk_end {
	END_ROOT,
	END_JOINED, /* the rest is in an earlier stack */
	END_NO_RULE,
	END_UNSUPPORTED_RULE,
	END_NO_FRAME_POINTER,
	END_LBR,
	END_SEARCH_LIMIT,
	END_AMBIGUOUS,
	END_BAD_ADDRESS,
	END_UNREADABLE,
	END_DEPTH,
	END_JIT,
	END_NOT_A_CALL, /* generated code that no call precedes */
	END_NO_BINARY,
	END_FOREIGN,
	END_PENDING, /* it needs rules or mappings that are not loaded yet */
	END_NOT_WALKED,
	END_RUNTIME,	   /* a frame that its runtime's own tables do not lead out of */
	END_CODE_REPLACED, /* only user space can tell this */
};

/* The generation of a walk that needed no mappings from user space, or found some by itself. */
#define GENERATION_CURRENT UINT32_MAX
#define GENERATION_LEARNED (UINT32_MAX - 1)

#define WORD_ADDRESS_BITS 56

/* `call_length` is the distance back to the LBR's call site, or 0 if the LBR has no such entry. */
static inline uint64_t step_word(enum step_kind kind, uint64_t call_length, uint64_t address)
{
	return (uint64_t)kind << 60 | call_length << WORD_ADDRESS_BITS |
	       (address & ((1ULL << WORD_ADDRESS_BITS) - 1));
}

static inline enum step_kind word_step(uint64_t word)
{
	return word >> 60;
}

static inline unsigned word_call_length(uint64_t word)
{
	return (word >> WORD_ADDRESS_BITS) & 15;
}

static inline uint64_t word_address(uint64_t word)
{
	return word & ((1ULL << WORD_ADDRESS_BITS) - 1);
}

struct walk_branch {
	uint64_t call_site, target, flags; /* as the kernel lays it out */
};

/* A return address, and where on the stack it lies. */
struct stack_slot {
	uint64_t address, value;
};

/* A thread's last stack, root first and without its leaf: the evidence for stitching. */
struct trail {
	uint32_t sequence; /* 0 if there is none */
	uint32_t depth;
	bool is_rooted;
	struct stack_slot slots[MAX_DEPTH];
};

struct walk {
	/* Input. The registers change as the walk goes. */
	uint64_t registers[GENERAL_REGISTERS];
	uint64_t pc;
	uint64_t stack_top, thread_pointer; /* 0 if unknown */
	struct {
		uint64_t start, size;
	} runtime_code; /* which only walk_step_by_runtime can leave */
	uint32_t known_registers;
	uint32_t sources;
	uint32_t branch_count;

	/* Result. */
	uint32_t end;
	uint32_t depth, word_count;
	uint32_t held_count; /* frames that END_JOINED takes from the trail */
	bool leaves_trail;   /* a later stack may need this one, and its slots are sure */

	/* The frame being left. */
	uint32_t words_before_frame;
	uint32_t entered_by; /* an enum step_kind */
	bool pc_is_exact;
	bool may_guess, has_guessed;
	uint32_t next_branch;
	struct rule rule;
	struct {
		uint32_t depth, word_count, end;
	} before_guess; /* the first of those that are not yet believed; depth 0 if there is none */
	uint32_t depth_after_guess;
	struct {
		uint64_t sp, pc;
	} goroutine; /* where the next switch from Go's system stack leads; sp 0 if unknown */

	/* Its caller, until that is accepted. */
	struct stack_slot candidate;
	uint64_t cfa;
	uint32_t matched_branch; /* MAX_BRANCHES if none */
	bool has_candidate;
	bool read_failed;

	/* A search finds a copy of a return address, which may be a stale one. */
	bool is_adrift; /* the stack pointer rests on `searched`, which is not confirmed */
	bool has_rival; /* `searched` has another copy further up */
	bool had_rival; /* some earlier slot had */
	bool hit_search_limit;
	uint32_t steps_since_search;
	struct stack_slot searched;

	/* The state of the inner loops. BPF's verifier is quick only if it cannot see into it. */
	uint64_t loaded; /* the word that was read last */
	struct {
		uint64_t address, end;
		uint32_t entries_left; /* of the LBR, that may yet be passed over as dead */
		bool is_hit;
	} scan; /* up the stack */
	struct {
		uint64_t address;	/* of the next instruction */
		uint64_t branch_target; /* the way on if a jump leads away, or 0 */
		int64_t rise;		/* of rsp, by then */
		bool lacks_frame;
	} ahead; /* in generated code */
	struct {
		uint64_t slot;
		uint32_t index;
		bool holds;
	} join; /* with the trail */
	uint64_t context_address;
	uint32_t register_index, branch_index;

	struct walk_branch branches[MAX_BRANCHES];
	struct stack_slot slots[MAX_DEPTH]; /* leaf first; the leaf's own is unused */
};
