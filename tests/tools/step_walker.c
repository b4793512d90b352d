/*
 * step_walker PROGRAM: single-steps it from the loader's first instruction to its exit. At each
 * one, the walker must give the calls that were seen to be made and have not returned.
 */
#include <inttypes.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/scope.h"
#include "process/procfs.h"
#include "resolve/frame_list.h"
#include "resolve/walker.h"
#include "runtime/runtimes.h"
#include "unwind/x86/instruction.h"

#define RED_ZONE 128

struct stepper {
	pid_t pid;
	struct image_store *images;
	struct code_store codes;
	struct process_table processes;
	struct walker *walker;
	uint64_t truth[MAX_DEPTH]; /* root first */
	unsigned depth;
	unsigned long steps, wrong, signal_count;
	uint8_t stack[1 << 16];
};

static void count_user(struct code *code, int change)
{
	code->users += change;
}

static int add_mapping(void *context, const struct event *event, struct error *err)
{
	struct stepper *stepper = context;
	struct mapping mapping = { event->mapping.start, event->mapping.end };

	if (event->kind != EVENT_MAPPING)
		return 0;
	mapping.code =
		code_store_get(&stepper->codes, image_store_map(stepper->images, event->pid,
								&event->mapping, &mapping.address));
	return process_table_map(
		       &stepper->processes,
		       process_table_task(&stepper->processes, event->pid, event->pid)->process,
		       mapping)
		       ? 0
		       : error_no_memory(err);
}

static const struct process *process_with(struct stepper *stepper, uint64_t address)
{
	const struct process *process = process_table_find(&stepper->processes, stepper->pid);
	struct error err;

	if (!process || !process_find_mapping(process, address))
		procfs_describe(stepper->pid, 0, &(struct event_sink){ add_mapping, stepper },
				&err);
	return process_table_find(&stepper->processes, stepper->pid);
}

static void check(struct stepper *stepper, const struct user_regs_struct *r)
{
	const uint64_t registers[REGISTER_COUNT] = { r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi,
						     r->rbp, r->rsp, r->r8,  r->r9,  r->r10, r->r11,
						     r->r12, r->r13, r->r14, r->r15, r->rip };
	const struct iovec to = { stepper->stack, sizeof(stepper->stack) };
	const struct iovec from = { (void *)(r->rsp - RED_ZONE), sizeof(stepper->stack) };
	const struct raw_sample sample = { .registers = registers,
					   .known_registers = UINT32_MAX,
					   .memory = stepper->stack,
					   .memory_address = r->rsp - RED_ZONE,
					   .memory_size = process_vm_readv(stepper->pid, &to, 1,
									   &from, 1, 0) };
	const struct process *process = process_with(stepper, r->rip);
	const struct walked_stack walked =
		walker_walk(stepper->walker, &(struct walker_input){ &sample, USE_CFI | USE_FP,
								     process_find_rule, process });
	bool is_right = walked.end == END_ROOT && walked.words.count == stepper->depth + 1;

	for (unsigned i = 1; is_right && i < walked.words.count; i++)
		is_right =
			word_address(walked.words.items[i]) == stepper->truth[stepper->depth - i] &&
			word_step(walked.words.items[i]) != STEP_GUESS;
	stepper->steps++;
	if (!is_right && stepper->wrong++ < 20) {
		const struct mapping *mapping = process_find_mapping(process, r->rip);

		printf("at %s+0x%" PRIx64 ": %u frames and end %u, where there are %u\n",
		       mapping->code->binary->path, mapping_module_address(mapping, r->rip),
		       walked.words.count, walked.end, stepper->depth + 1);
	}
}

static uint64_t peek(const struct stepper *stepper, uint64_t address)
{
	return ptrace(PTRACE_PEEKDATA, stepper->pid, address, NULL);
}

/* Updates the truth for the instruction that has just run. */
static void follow(struct stepper *stepper, const struct user_regs_struct *before,
		   const struct user_regs_struct *after)
{
	const struct mapping *mapping =
		process_find_mapping(process_with(stepper, before->rip), before->rip);
	struct instruction instruction;

	if (!instruction_decode(mapping->code->binary->image,
				mapping_module_address(mapping, before->rip), &instruction))
		return;
	if (instruction_is_call(&instruction))
		stepper->truth[stepper->depth++] = peek(stepper, after->rsp);
	else if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_RET ||
		 (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_SYSCALL &&
		  before->rax == SYS_rt_sigreturn))
		stepper->depth--;
}

static void step_to_exit(struct stepper *stepper)
{
	struct user_regs_struct before, after;
	int status, pending = 0;

	waitpid(stepper->pid, &status, 0);
	ptrace(PTRACE_GETREGS, stepper->pid, NULL, &before);
	for (;; before = after) {
		check(stepper, &before);
		ptrace(PTRACE_SINGLESTEP, stepper->pid, NULL, (long)pending);
		if (waitpid(stepper->pid, &status, 0) < 0 || !WIFSTOPPED(status))
			return;
		ptrace(PTRACE_GETREGS, stepper->pid, NULL, &after);
		if (pending) {
			stepper->truth[stepper->depth++] = before.rip;
			stepper->truth[stepper->depth++] = peek(stepper, after.rsp);
			stepper->signal_count++;
		} else if (WSTOPSIG(status) == SIGTRAP) {
			follow(stepper, &before, &after);
		}
		pending = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
	}
}

int main(int argc, char **argv)
{
	static struct stepper stepper;

	if (argc != 2)
		return 2;
	stepper.pid = fork();
	if (stepper.pid == 0) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execle(argv[1], argv[1], NULL, (char *const[]){ NULL });
		_exit(127);
	}
	stepper.images = image_store_new(&(struct image_store_options){ .is_live = true });
	stepper.walker = walker_new();
	code_store_init(&stepper.codes, &runtime_advisor);
	process_table_init(&stepper.processes, count_user);
	step_to_exit(&stepper);
	printf("steps=%lu signals=%lu wrong=%lu\n", stepper.steps, stepper.signal_count,
	       stepper.wrong);
	return stepper.wrong != 0;
}
