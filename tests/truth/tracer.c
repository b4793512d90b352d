#include "tracer.h"

#include <Zydis/Zydis.h>
#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/scope.h"

#define BREAKPOINTS 4
#define DEBUG_CONTROL 7
/* Steps through known code until a function that has shown nothing new is let run. */
#define PATIENCE 100
/* Laps of a loop with no new code in them, until it is let run. */
#define MAX_LAPS 8
/* Hits of a breakpoint by other activations of its function, until it is given up. */
#define MAX_MISSES 300
#define MAX_STEPS_BEFORE_LANDING 40

struct known_instruction {
	uint64_t pc, next, target;
	enum instruction_kind kind;
	bool is_syscall;
	bool is_visited;
	bool may_not_return; /* this function was left by a jump once, so it is always followed */
	const struct call *last_stack;
	unsigned laps;	     /* on that stack */
	unsigned dull_calls; /* to this function, since one that ran new code */
};

/* A place where the stack will be known, if the thread comes there. */
struct waypoint {
	struct position at;
	struct call *stack;
	uint64_t left_sp;
	unsigned misses;
};

struct thread {
	pid_t tid;
	struct shadow shadow;
	struct position at;
	bool is_started, is_running_free, is_entering_handler, calls_sigreturn;
	unsigned stale_steps, exit_count;
	struct waypoint exits[BREAKPOINTS - 1]; /* the ways out of a loop that are new code */
	struct waypoint landing;		/* of the last longjmp or exception */
	struct waypoint breakpoints[BREAKPOINTS];
};

static enum instruction_kind kind_of(const ZydisDecodedInstruction *decoded,
				     const ZydisDecodedOperand *first)
{
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
		return INSTRUCTION_CALL;
	case ZYDIS_MNEMONIC_RET:
		return INSTRUCTION_RETURN;
	case ZYDIS_MNEMONIC_JMP:
		return first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? INSTRUCTION_JUMP
								   : INSTRUCTION_INDIRECT_JUMP;
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_LEA:
	case ZYDIS_MNEMONIC_POP:
		return first->type == ZYDIS_OPERAND_TYPE_REGISTER &&
				       first->reg.value == ZYDIS_REGISTER_RSP
			       ? INSTRUCTION_LOADS_SP
			       : INSTRUCTION_PLAIN;
	default:
		return decoded->meta.category == ZYDIS_CATEGORY_COND_BR ? INSTRUCTION_BRANCH
									: INSTRUCTION_PLAIN;
	}
}

static struct known_instruction *instruction_at(struct tracer *tracer, pid_t tid, uint64_t pc)
{
	bool is_new;
	struct known_instruction *known = table_add(&tracer->instructions, &pc, &is_new);
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	ZydisDecoder decoder;

	if (!is_new)
		return known;
	read_thread(tid, pc, bytes, sizeof(bytes));
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!ZYAN_SUCCESS(
		    ZydisDecoderDecodeFull(&decoder, bytes, sizeof(bytes), &decoded, operands)))
		return known;
	known->kind = kind_of(&decoded, operands);
	known->is_syscall = decoded.mnemonic == ZYDIS_MNEMONIC_SYSCALL;
	known->next = pc + decoded.length;
	known->target = known->kind == INSTRUCTION_BRANCH ? known->next + operands->imm.value.u : 0;
	return known;
}

static void set_debug_register(pid_t tid, unsigned number, uint64_t value)
{
	if (ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, u_debugreg) + 8 * number, value)) {
		perror("cannot set a hardware breakpoint");
		exit(2);
	}
}

static void run_free(struct thread *thread)
{
	uint64_t enabled = 0;

	for (unsigned i = 0; i < BREAKPOINTS; i++) {
		if (!thread->breakpoints[i].at.pc)
			continue;
		set_debug_register(thread->tid, i, thread->breakpoints[i].at.pc);
		enabled |= 1U << 2 * i;
	}
	set_debug_register(thread->tid, DEBUG_CONTROL, enabled);
	thread->is_running_free = true;
	ptrace(PTRACE_CONT, thread->tid, NULL, NULL);
}

static struct waypoint return_of(const struct call *call)
{
	if (!call || call->kind != CALL_MADE)
		return (struct waypoint){ 0 };
	return (struct waypoint){ { call->return_addr, call->slot + 8 },
				  call->caller,
				  call->is_on_new_stack ? call->caller_sp : 0 };
}

static void skip_call(struct thread *thread)
{
	struct call *call = thread->shadow.top;

	memset(thread->breakpoints, 0, sizeof(thread->breakpoints));
	thread->breakpoints[0] = return_of(call);
	thread->breakpoints[1] = return_of(call->caller);
	thread->breakpoints[2] = thread->landing;
	run_free(thread);
}

static void leave_loop(struct thread *thread)
{
	struct call *top = thread->shadow.top;

	/* Its jumps go unseen from here on. */
	if (top)
		top->may_have_jumped = true;
	thread->breakpoints[0] = return_of(top);
	for (size_t i = 0; i < COUNT_OF(thread->exits); i++)
		thread->breakpoints[i + 1] =
			thread->exits[i].stack == top ? thread->exits[i] : (struct waypoint){ 0 };
	memset(thread->exits, 0, sizeof(thread->exits));
	run_free(thread);
}

/* The first place is kept for the end of a branch that goes back, which is the likeliest exit. */
static void note_exit(const struct tracer *tracer, struct thread *thread,
		      const struct known_instruction *branch)
{
	const uint64_t pc = thread->at.pc == branch->next ? branch->target : branch->next;
	const struct known_instruction *exit = table_find(&tracer->instructions, &pc);

	if (exit && exit->last_stack == thread->shadow.top && exit->laps)
		return;
	for (size_t i = 0; i < COUNT_OF(thread->exits); i++)
		if (thread->exits[i].at.pc == pc)
			return;
	thread->exits[thread->at.pc < branch->pc ? 0 : 1 + thread->exit_count++ % 2] =
		(struct waypoint){ { pc, thread->at.sp },
				   thread->shadow.top,
				   thread->shadow.left_sp };
}

/* Losing a thread near its root would skip most of the program, so there it takes longer. */
static bool is_bored(const struct tracer *tracer, const struct thread *thread,
		     const struct known_instruction *next)
{
	const struct call *top = thread->shadow.top;
	unsigned depth = 1;

	for (const struct call *call = top; call && depth < 12; call = call->caller)
		depth++;
	if (thread->stale_steps <= PATIENCE * 144 / (depth * depth))
		return false;
	if (next->laps > MAX_LAPS)
		return true;

	const struct known_instruction *entry =
		top ? table_find(&tracer->instructions, &top->target) : NULL;

	return entry && !entry->may_not_return && !top->has_run_new_code;
}

static void note_landing(struct tracer *tracer, struct thread *thread, const struct call *left)
{
	size_t steps = 0;

	for (const struct call *call = left; call && call != thread->shadow.top;
	     call = call->caller) {
		struct known_instruction *entry = table_find(&tracer->instructions, &call->target);

		if (entry)
			entry->may_not_return = true;
	}
	tracer->landing_count++;
	thread->landing = (struct waypoint){ thread->at, thread->shadow.top };
	for (size_t i = tracer->stops.count; i-- > 0 && steps < MAX_STEPS_BEFORE_LANDING;) {
		struct stop *stop = &tracer->stops.items[i];

		if (stop->tid != thread->tid)
			continue;
		if (stop->stack != left)
			return;
		stop->landing = (struct landing){ thread->at.pc, thread->shadow.top };
		steps++;
	}
}

/* Returns whether the step made a call that is not worth following. */
static bool take_step(struct tracer *tracer, struct thread *thread, struct position before)
{
	const struct known_instruction *done = instruction_at(tracer, thread->tid, before.pc);
	const struct call *left = thread->shadow.top;
	const uint64_t pc = thread->at.pc;

	if (shadow_follow(&thread->shadow,
			  thread->calls_sigreturn ? INSTRUCTION_SIGRETURN : done->kind, before,
			  thread->at))
		note_landing(tracer, thread, left);
	if (done->kind == INSTRUCTION_BRANCH && done->laps > 1)
		note_exit(tracer, thread, done);
	if (done->kind != INSTRUCTION_CALL)
		return false;

	/* A function that has shown nothing new may yet do so, and is followed ever more rarely. */
	struct known_instruction *entry = instruction_at(tracer, thread->tid, pc);
	const unsigned dull_calls = entry->dull_calls++;

	return !entry->may_not_return && dull_calls & (dull_calls - 1);
}

static void note_new_code(const struct tracer *tracer, struct call *call)
{
	for (; call; call = call->caller) {
		struct known_instruction *entry = table_find(&tracer->instructions, &call->target);

		call->has_run_new_code = true;
		if (entry)
			entry->dull_calls = 0;
	}
}

static bool reaches_waypoint(struct thread *thread)
{
	for (struct waypoint *point = thread->breakpoints;
	     point < thread->breakpoints + BREAKPOINTS; point++) {
		if (point->at.pc != thread->at.pc)
			continue;
		if (shadow_resume(&thread->shadow, point->stack,
				  (int64_t)(thread->at.sp - point->at.sp))) {
			thread->shadow.left_sp = point->left_sp;
			thread->is_running_free = false;
			set_debug_register(thread->tid, DEBUG_CONTROL, 0);
			return true;
		}
		if (++point->misses > MAX_MISSES)
			*point = return_of(point->stack);
	}
	return false;
}

static void go_on(struct tracer *tracer, struct thread *thread, bool is_in_known_call, uint64_t rax)
{
	struct known_instruction *next = instruction_at(tracer, thread->tid, thread->at.pc);

	if (!next->is_visited)
		note_new_code(tracer, thread->shadow.top);
	thread->stale_steps = next->is_visited ? thread->stale_steps + 1 : 0;
	next->is_visited = true;
	next->laps = next->last_stack == thread->shadow.top ? next->laps + 1 : 0;
	next->last_stack = thread->shadow.top;
	thread->calls_sigreturn = next->is_syscall && rax == SYS_rt_sigreturn;
	if (!array_push(&tracer->stops,
			(struct stop){ thread->at.pc, clock_now(), thread->shadow.top,
				       .has_left_stack = thread->shadow.left_sp,
				       .tid = thread->tid }))
		abort();
	if (!tracer->steps_everything && is_in_known_call) {
		skip_call(thread);
	} else if (!tracer->steps_everything && is_bored(tracer, thread, next)) {
		thread->stale_steps = 1;
		leave_loop(thread);
	} else {
		ptrace(PTRACE_SINGLESTEP, thread->tid, NULL, NULL);
	}
}

static void take_trap(struct tracer *tracer, struct thread *thread)
{
	const struct position before = thread->at;
	struct user_regs_struct registers;
	bool is_in_known_call = false;

	if (ptrace(PTRACE_GETREGS, thread->tid, NULL, &registers))
		return;
	thread->at = (struct position){ registers.rip, registers.rsp };
	if (thread->is_running_free) {
		if (!reaches_waypoint(thread)) {
			run_free(thread);
			return;
		}
	} else if (thread->is_entering_handler) {
		shadow_enter_handler(&thread->shadow, before, thread->at);
		tracer->signal_count++;
	} else if (thread->is_started) {
		is_in_known_call = take_step(tracer, thread, before);
	}
	thread->is_started = true;
	thread->is_entering_handler = false;
	go_on(tracer, thread, is_in_known_call, registers.rax);
}

static bool has_handler(pid_t tid, int signal_number)
{
	char path[64], line[256];

	snprintf(path, sizeof(path), "/proc/%d/status", tid);

	AUTO_FCLOSE FILE *status = fopen(path, "re");

	while (status && fgets(line, sizeof(line), status))
		if (strncmp(line, "SigCgt:", 7) == 0)
			return strtoull(line + 7, NULL, 16) >> (signal_number - 1) & 1;
	return false;
}

static struct thread *find_thread(struct tracer *tracer, pid_t tid)
{
	bool is_new;
	struct thread *thread = table_add(&tracer->threads, &tid, &is_new);

	thread->shadow.tid = tid;
	tracer->thread_count += is_new;
	return thread;
}

bool tracer_advance(struct tracer *tracer)
{
	int status;
	const pid_t tid = waitpid(-1, &status, __WALL);

	if (tid < 0 || !WIFSTOPPED(status))
		return tid > 0 && tid != tracer->pid;

	struct thread *thread = find_thread(tracer, tid);
	const int signal_number = status >> 16 ? 0 : WSTOPSIG(status);

	if (status >> 16 == PTRACE_EVENT_EXEC)
		return false;
	if (signal_number == SIGTRAP || !thread->is_started) {
		take_trap(tracer, thread);
	} else if (thread->is_running_free) {
		ptrace(PTRACE_CONT, tid, NULL, (long)signal_number);
	} else {
		thread->is_entering_handler |= signal_number && has_handler(tid, signal_number);
		ptrace(PTRACE_SINGLESTEP, tid, NULL, (long)signal_number);
	}
	return true;
}

bool tracer_start(struct tracer *tracer, char *const *command)
{
	int status;

	tracer->threads = TABLE_OF(struct thread, tid);
	tracer->instructions = TABLE_OF(struct known_instruction, pc);
	tracer->pid = fork();
	if (tracer->pid == 0) {
		dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execvp(command[0], command);
		_exit(127);
	}
	return waitpid(tracer->pid, &status, 0) > 0 && WIFSTOPPED(status) &&
	       ptrace(PTRACE_SETOPTIONS, tracer->pid, NULL,
		      PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL) == 0;
}

static uint64_t entry_of(pid_t pid)
{
	char path[64];
	Elf64_auxv_t item;

	snprintf(path, sizeof(path), "/proc/%d/auxv", pid);

	AUTO_FCLOSE FILE *vector = fopen(path, "re");

	while (vector && fread(&item, sizeof(item), 1, vector) == 1)
		if (item.a_type == AT_ENTRY)
			return item.a_un.a_val;
	return 0;
}

void tracer_release(struct tracer *tracer)
{
	struct thread *thread = find_thread(tracer, tracer->pid);
	struct user_regs_struct registers;

	ptrace(PTRACE_GETREGS, tracer->pid, NULL, &registers);
	thread->at = (struct position){ registers.rip, registers.rsp };
	thread->is_started = true;
	thread->breakpoints[0].at = (struct position){ entry_of(tracer->pid), registers.rsp };
	if (tracer->steps_loader || thread->breakpoints[0].at.pc == registers.rip)
		ptrace(PTRACE_SINGLESTEP, tracer->pid, NULL, NULL);
	else
		run_free(thread);
}

void tracer_kill(struct tracer *tracer)
{
	siginfo_t ignored;

	/* Once it has been reaped, its id may be some other process's. */
	if (waitid(P_PID, tracer->pid, &ignored, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0)
		kill(tracer->pid, SIGKILL);
	while (waitpid(-1, NULL, __WALL) > 0)
		;
}
