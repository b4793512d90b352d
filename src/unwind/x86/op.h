/* An instruction, reduced to what it does to the stack, the registers and the flow of control. */
#pragma once

#include "bpf/walk/rule.h"
#include "unwind/x86/instruction.h"

#define NO_OP UINT32_MAX
#define NO_REGISTER GENERAL_REGISTERS

/* Those before OP_JUMP can be followed by the next one. */
enum op_kind {
	OP_OTHER,
	OP_FILLER,
	OP_PUSH, /* `reg`, or anything else if that is NO_REGISTER */
	OP_POP,
	OP_LEAVE,
	OP_SUM,	    /* reg = base + amount */
	OP_LOAD,    /* reg = *(base + amount) */
	OP_STORE,   /* *(base + amount) = reg */
	OP_COMPARE, /* reg with base */
	OP_CALL,
	OP_BRANCH,
	OP_BRANCH_IF_UNEQUAL,

	OP_JUMP,
	OP_PUSH_AND_JUMP, /* a retpoline's call, which never returns */
	OP_POP_AND_JUMP,  /* a `ret` to an address that has just been put on the stack */
	OP_RETURN,
	OP_TRAP,
	OP_EXIT, /* code with many frames, which gets no rule */
	OP_INVALID,
};

/* What the rest of the code says of an op. */
enum op_mark {
	MARK_SYMBOL = 1 << 0,
	MARK_CALLED = 1 << 1,
	MARK_JUMPED_TO = 1 << 2,
	MARK_POINTED_AT = 1 << 3,
	MARK_OVERLAPPED = 1 << 4,     /* a jump leads into its middle */
	MARK_NEVER_RETURNS = 1 << 5,  /* a call that is known not to */
	MARK_MAY_NOT_RETURN = 1 << 6, /* a call whose next op could be there for another reason */
	MARK_LAST = 1 << 7,	      /* the code after it is not listed */
	MARK_DIRECT = 1 << 8,	      /* it calls, jumps to or points at its end plus `amount` */
	MARK_LOCKED = 1 << 9,	      /* it starts with a lock prefix */
	MARK_BY_POINTER = 1 << 10,    /* a jump by a pointer in memory, as no switch makes */

	/* The parts of a switch. */
	MARK_BOUND = 1 << 11,	 /* compares with `amount` */
	MARK_IF_ABOVE = 1 << 12, /* the branch past the table */
	MARK_READS_TABLE =
		1 << 13,       /* of offsets at `base`, or with none, of addresses at `amount` */
	MARK_SWITCH = 1 << 14, /* `amount` is the index of its first case in the listing */

	MARK_SET_APART = 1 << 15,   /* it is aligned by int3, which is put only between functions */
	MARK_BRANCHED_TO = 1 << 16, /* by a conditional jump */
	MARK_NO_FUNCTION = 1 << 17, /* the survey has found that none starts here */
};

#define MARKS_OF_FUNCTIONS (MARK_SYMBOL | MARK_CALLED)
#define MARKS_OF_LABELS (MARKS_OF_FUNCTIONS | MARK_JUMPED_TO | MARK_POINTED_AT)

struct op {
	uint64_t address;
	int32_t amount;
	uint32_t target; /* the index of the op that MARK_DIRECT means, or NO_OP */
	uint32_t marks;
	uint16_t clobbers; /* a bit for each register that OP_OTHER writes */
	uint8_t length, kind;
	uint8_t reg, base; /* by DWARF number */
};

struct op op_of(const struct instruction *instruction);

static inline uint64_t op_end(const struct op *op)
{
	return op->address + op->length;
}

static inline uint64_t op_target_address(const struct op *op)
{
	return op_end(op) + op->amount;
}

static inline bool op_jumps(const struct op *op)
{
	return op->kind >= OP_BRANCH && op->kind <= OP_POP_AND_JUMP;
}

/* Whether it could be an endbr64 before the next op. */
static inline bool op_is_landing_mark(const struct op *op)
{
	return op->kind == OP_OTHER && !op->clobbers && op->length == 4 && !(op->marks & MARK_LAST);
}

/* push %rbp; mov %rsp, %rbp. `op` is the first of the two. */
static inline bool op_starts_frame(const struct op *op)
{
	return op->kind == OP_PUSH && op->reg == DWARF_RBP && !(op->marks & MARK_LAST) &&
	       op[1].kind == OP_SUM && op[1].reg == DWARF_RBP && op[1].base == DWARF_RSP &&
	       !op[1].amount;
}

static inline bool op_goes_on(const struct op *op)
{
	return op->kind < OP_JUMP && !(op->marks & MARK_NEVER_RETURNS);
}
