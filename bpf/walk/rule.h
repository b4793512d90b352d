// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* How to get from an instruction to its function's caller. Shared by BPF and user space. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* By DWARF number. */
enum cpu_register {
	DWARF_RAX,
	DWARF_RDX,
	DWARF_RCX,
	DWARF_RBX,
	DWARF_RSI,
	DWARF_RDI,
	DWARF_RBP,
	DWARF_RSP,
	DWARF_R8,
	DWARF_R14 = 14,
	DWARF_RIP = 16,
};

#define GENERAL_REGISTERS 16

/* The CFA is the caller's stack pointer. The return address lies just below it. */
enum rule_kind {
	RULE_NONE,   /* code of which nothing is known */
	RULE_OFFSET, /* CFA = base + offset; the return address is `addend` from its usual place */
	RULE_LOAD,   /* CFA = *(base + offset + 8 * index) + addend */
	RULE_PLT,    /* as RULE_OFFSET, and 8 more from byte `addend` of each 16 */
	RULE_CLONE,  /* after clone: as RULE_OFFSET in the parent, a root in the child */
	RULE_SIGNAL, /* the stack pointer is that of a ucontext */
	RULE_GO_SWITCH,	  /* the caller is on its goroutine's stack; `offset` is that of m.curg */
	RULE_GO_STAND_IN, /* as RULE_OFFSET, but no frame: it holds the place of such a switch */
	RULE_GO_CALLBACK, /* as RULE_OFFSET, back to C; the goroutine goes on at rsp + addend */
	RULE_LUAJIT_EXIT, /* see runtime/luajit.h */
	RULE_ROOT,	  /* an entry point, which has no caller */
	RULE_UNSUPPORTED, /* unwind data that fits none of the above */

	/* These describe a whole mapping, and are in no table. */
	RULE_JIT,
	RULE_NO_BINARY,
	RULE_UNMAPPED,
	RULE_PENDING, /* its table is not loaded yet */
};

/* Who says so, from the least trusted up. vouched_step decides what a step by each must prove. */
enum rule_origin {
	ORIGIN_GUESS,
	ORIGIN_ANALYSIS, /* we followed the function's instructions */
	ORIGIN_ABI,	 /* a function's first instruction, or a toolchain's stub of known shape */
	ORIGIN_UNWIND_DATA, /* the compiler's, or a runtime's own table */
};

enum rule_flag {
	RULE_KEEPS_FP = 1 << 0,		  /* the function keeps a frame pointer */
	RULE_HAS_INDEX = 1 << 1,	  /* `extra_register` is the index of RULE_LOAD */
	RULE_RETURN_IN_REGISTER = 1 << 2, /* it is in `extra_register`, as in vfork */
	RULE_RBP_BY_RBP = 1 << 3,	  /* `saved_rbp` counts from rbp, as in a realigned frame */
	RULE_RBX_BY_RBP = 1 << 4,
	RULE_NOT_CALLED = 1 << 5, /* reached by a return, so no call precedes it */
	RULE_INTERRUPTS = 1 << 6, /* its "return address" is an interrupted instruction */
	RULE_JUMPS_AS_WRAPPER =
		1 << 15, /* at an entry: a tail call from here is not worth a frame */
};

/* Values of `saved_rbp` and `saved_rbx` that are no offset from the CFA. */
#define REGISTER_KEPT 0
#define REGISTER_LOST INT16_MIN

/* Of the registers that survive a call, compilers put a CFA only in rbp and rbx. */
struct rule {
	uint8_t kind, origin;
	uint16_t flags;
	int32_t offset;
	uint8_t base_register, extra_register;
	int16_t addend;
	int16_t saved_rbp, saved_rbx;
} __attribute__((aligned(8)));

/* Whether the binary or the ABI states the rule. Users know both as `cfi`. */
static inline bool rule_is_stated(const struct rule *rule)
{
	return rule->origin >= ORIGIN_ABI;
}

/*
 * A table is an array of 64-bit words, the same in memory, on disk and in BPF:
 *   directory  one word for each granule of code: the indexes of its first and last row
 *   rows       where a rule starts to apply, counted from the first code, and that rule's index
 *   rules      each distinct one once, in two words
 * The two halves of a word are named in that order, low then high.
 */
#define RULE_GRANULE_SHIFT 10

static inline uint32_t low_half(uint64_t word)
{
	return word;
}

static inline uint32_t high_half(uint64_t word)
{
	return word >> 32;
}

static inline uint64_t join_halves(uint32_t low, uint32_t high)
{
	return (uint64_t)high << 32 | low;
}
