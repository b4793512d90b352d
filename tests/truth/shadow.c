#include "shadow.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ucontext.h>
#include <sys/uio.h>

/* A function that sets rsp further down than this has changed stacks. */
#define MAX_ALLOCA (64 << 10)
#define MAX_PARKED 64

/* The stacks that threads left last. Any thread may take one up again. */
static struct call *parked[MAX_PARKED];
static unsigned parked_count;

void read_thread(pid_t tid, uint64_t address, void *buffer, size_t size)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const struct iovec from = { (void *)address, size };

	memset(buffer, 0, size);
	process_vm_readv(tid, &(struct iovec){ buffer, size }, 1, &from, 1, 0);
}

static uint64_t word_at(const struct shadow *shadow, uint64_t address)
{
	uint64_t word;

	read_thread(shadow->tid, address, &word, sizeof(word));
	return word;
}

/* Calls are never freed, since every stack is judged at the end. */
static struct call *keep(struct call call)
{
	struct call *kept = malloc(sizeof(call));

	if (!kept)
		abort();
	*kept = call;
	return kept;
}

static void push(struct shadow *shadow, enum call_kind kind, uint64_t slot, uint64_t target)
{
	shadow->top = keep((struct call){ shadow->top, slot, word_at(shadow, slot), target,
					  shadow->left_sp ?: slot, kind, shadow->left_sp });
	shadow->left_sp = 0;
}

static void pop(struct shadow *shadow)
{
	shadow->left_sp = shadow->top->is_on_new_stack ? shadow->top->caller_sp : 0;
	shadow->top = shadow->top->caller;
}

bool stack_is_known(const struct call *stack)
{
	while (stack && stack->kind != CALL_UNKNOWN)
		stack = stack->caller;
	return !stack;
}

static struct call *shifted(struct call *stack, int64_t shift)
{
	if (!stack || !shift)
		return stack;

	struct call call = *stack;

	call.slot += shift;
	if (!call.is_on_new_stack) {
		call.caller_sp += shift;
		call.caller = shifted(call.caller, shift);
	}
	return keep(call);
}

bool shadow_resume(struct shadow *shadow, struct call *stack, int64_t shift)
{
	int64_t moved = shift;

	if (!stack && shift)
		return false;
	for (const struct call *call = stack; call; call = call->caller) {
		if (word_at(shadow, call->slot + moved) != call->return_addr)
			return false;
		moved = call->is_on_new_stack ? 0 : moved;
	}
	shadow->top = shifted(stack, shift);
	shadow->left_sp = 0;
	return true;
}

static void load_sp(struct shadow *shadow, uint64_t old_sp, uint64_t sp)
{
	const uint64_t own_sp = shadow->left_sp ?: old_sp;
	const uint64_t ceiling = shadow->top ? shadow->top->slot : own_sp + MAX_ALLOCA;

	if (sp >= own_sp - MAX_ALLOCA && sp <= ceiling) {
		shadow->left_sp = 0;
	} else if (!shadow->left_sp) {
		shadow->left_sp = old_sp;
		parked[parked_count++ % MAX_PARKED] = shadow->top;
	}
}

/* As swapcontext and Go's scheduler do: back to the caller of the function that left a stack. */
static bool land_in_parked(struct shadow *shadow, struct position at)
{
	for (unsigned age = 1; age <= MAX_PARKED; age++) {
		const struct call *call = parked[(parked_count - age) % MAX_PARKED];

		if (call && call->return_addr == at.pc &&
		    shadow_resume(shadow, call->caller, (int64_t)(at.sp - 8 - call->slot)))
			return true;
	}
	return false;
}

/* As longjmp and exceptions do: into the frame of some older function. */
static bool land_in_caller(struct shadow *shadow, uint64_t sp)
{
	for (const struct call *call = shadow->top; call; call = call->caller) {
		const uint64_t ceiling =
			call->caller ? call->caller->slot : call->caller_sp + MAX_ALLOCA;

		if (call->kind != CALL_PLANTED && sp >= call->caller_sp && sp <= ceiling) {
			shadow->top = call->caller;
			return true;
		}
	}
	return false;
}

static bool follows_call(const struct shadow *shadow, uint64_t pc)
{
	uint8_t bytes[7];

	read_thread(shadow->tid, pc - sizeof(bytes), bytes, sizeof(bytes));
	for (size_t i = 0; i + 1 < sizeof(bytes); i++)
		if (bytes[i] == 0xff && (bytes[i + 1] & 0x38) == 0x10)
			return true;
	return bytes[2] == 0xe8;
}

static void land(struct shadow *shadow, struct position at)
{
	const bool is_known = land_in_parked(shadow, at) || land_in_caller(shadow, at.sp);

	shadow->left_sp = 0;
	if (is_known)
		return;
	shadow->top = NULL;
	push(shadow, follows_call(shadow, at.pc) ? CALL_UNKNOWN : CALL_PLANTED, at.sp, 0);
}

/* A jump through a register, or a return that no call asked for. */
static bool jump_anywhere(struct shadow *shadow, struct position after)
{
	if (!shadow->left_sp && (!shadow->top || after.sp <= shadow->top->slot))
		return false;
	land(shadow, after);
	return true;
}

bool shadow_follow(struct shadow *shadow, enum instruction_kind kind, struct position before,
		   struct position after)
{
	struct call *top = shadow->top;

	if (top && after.sp == top->slot && kind >= INSTRUCTION_JUMP &&
	    kind <= INSTRUCTION_INDIRECT_JUMP)
		top->may_have_jumped = true;
	switch (kind) {
	case INSTRUCTION_CALL:
		push(shadow, CALL_MADE, after.sp, after.pc);
		return false;
	case INSTRUCTION_LOADS_SP:
		load_sp(shadow, before.sp, after.sp);
		return false;
	case INSTRUCTION_RETURN:
		if (!top || top->slot != before.sp)
			return jump_anywhere(shadow, after);
		pop(shadow);
		return false;
	case INSTRUCTION_SIGRETURN:
		if (top && top->kind == CALL_INTERRUPTED)
			pop(shadow);
		return false;
	case INSTRUCTION_INDIRECT_JUMP:
		return jump_anywhere(shadow, after);
	default:
		return false;
	}
}

void shadow_enter_handler(struct shadow *shadow, struct position before, struct position after)
{
	const uint64_t context = after.sp + 8;

	if (before.sp - after.sp > MAX_ALLOCA && !shadow->left_sp)
		shadow->left_sp = before.sp;
	push(shadow, CALL_INTERRUPTED, context + offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP]),
	     0);
	push(shadow, CALL_MADE, after.sp, after.pc);
}
