/* tricky MODE [NUMBER]: each mode reaches `spin` by a path that trips other unwinders. */
#include <alloca.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline, noipa))
#define STACK_SIZE 65536

static volatile long sink;
static long spins = 200000000;
static char other_stack[STACK_SIZE] __attribute__((aligned(16)));

static APART void spin(void)
{
	for (long i = spins; i > 0; i--)
		__asm__ volatile("");
}

static APART void recurse(long depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		spin();
	sink++;
}

static APART void big_frame(long bytes)
{
	volatile char local[1 << 20];

	local[0] = 1;
	for (long i = 0; i < bytes; i += 512)
		local[i] = 1;
	spin();
	sink += local[0];
}

static APART void vfork_often(long size)
{
	volatile char *local = alloca(size);

	for (int i = 0; i < 300; i++) {
		local[0] = 1;
		if (vfork() == 0) /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
			_exit(0);
		wait(NULL);
	}
}

/* Its first instruction faults, and the function before it ends in a different rule. */
void faults_at_once(void);
__asm__(".text\n.cfi_startproc\n.cfi_def_cfa_offset 400\n hlt\n.cfi_endproc\n"
	".type faults_at_once, @function\nfaults_at_once:\n.cfi_startproc\n ud2\n ret\n.cfi_endproc\n"
	".size faults_at_once, . - faults_at_once\n");

static APART void handler(int number)
{
	spin();
	_exit(number != SIGILL);
}

static APART void take_signal(long on_other_stack)
{
	sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = STACK_SIZE }, NULL);
	sigaction(SIGILL,
		  &(struct sigaction){ .sa_handler = handler,
				       .sa_flags = on_other_stack ? SA_ONSTACK : 0 },
		  NULL);
	faults_at_once();
	sink++;
}

static APART void coroutine(void)
{
	spin();
	_exit(0);
}

#ifdef __GLIBC__
static void run_context(long unused)
{
	ucontext_t context;

	(void)unused;
	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = other_stack, .ss_size = STACK_SIZE };
	makecontext(&context, coroutine, 0);
	setcontext(&context);
}
#endif

static void run_rootless(long unused)
{
	(void)unused;
	__asm__ volatile(
		"mov %0, %%rsp; xor %%ebp, %%ebp; push $0; jmp *%1" ::"a"(other_stack + STACK_SIZE),
		"d"(coroutine));
}

static APART void tail_caller(void)
{
	sink++;
	spin();
}

static inline __attribute__((always_inline)) void inlined(void)
{
	tail_caller();
	sink++;
}

static APART void call_tail_caller(long by_pointer)
{
	void (*volatile pointer)(void) = tail_caller;

	if (by_pointer)
		pointer();
	else
		inlined();
	sink++;
}

static jmp_buf escape;

static APART void doomed(long depth)
{
	if (!depth)
		longjmp(escape, 1);
	if (depth > 0)
		doomed(depth - 1);
	sink++;
}

static APART void jump_out(long depth)
{
	if (!setjmp(escape))
		doomed(depth);
	spin();
	sink++;
}

/* dec %rdi; jg .-3; ret, without and with a frame. A clc keeps the ret from being seen ahead. */
#define FRAMELESS "\x48\xff\xcf\x7f\xfb\xf8\xc3"
#define FRAMED \
	"\x55\x48\x89\xe5\x48\x83\xec\x10\x48\xc7\x04\x24\0\0\0\0\x48\xff\xcf\x7f\xfb\xc9\xc3"
/* Builds a frame, saves rsp in it, pushes the address of what follows, and jumps 14 bytes past it.
 */
#define PUSH_AND_JUMP \
	"\x55\x48\x89\xe5\x6a\0\x6a\0\x48\x89\x65\xf0\x48\x8d\x05\x03\0\0\0\x50\xeb\x0e"
#define JAVA_RETURN_ENTRY "\x48\x8b\x65\xf0\x48\xc7\x45\xf0\0\0\0\0\xc9\xc3"
#define OTHER_RETURN_ENTRY "\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\x90\xc9\xc3"
/* Python 3.12's trampoline, which calls what follows it: sub $8, %rsp; call; add $8, %rsp; ret */
#define FRAMELESS_STUB "\x48\x83\xec\x08\xe8\x05\0\0\0\x48\x83\xc4\x08\xc3"
/* Calls what follows it in a loop. */
#define CALL_OFTEN "\x55\x48\x89\xe5\xe8\x07\0\0\0\x48\xff\xcf\x7f\xf6\x5d\xc3"
/* As Java compiles a leaf: sub, a store of rbp, mov and add; then add, pop, a poll and ret. */
#define JAVA_LEAF                                                                \
	"\x48\x81\xec\x18\0\0\0\x48\x89\x6c\x24\x10\x48\x8b\xec\x48\x83\xc5\x10" \
	"\x48\x83\xc4\x10\x5d\x48\x3b\x24\x24\x0f\x87\0\0\0\0\xc3"
/* As V8 10 starts a function: a test, and branches over a near and a far jump to the prologue. */
#define V8_LEAF                                                                        \
	"\x48\x39\xe4\x74\x05\xe9\0\0\0\0\x74\x0d\x49\xba\0\0\0\0\0\0\0\0\x41\xff\xe2" \
	"\x55\x48\x89\xe5\x5d\xc3"
/* As libffi makes a callback: endbr64; lea; a jump by the pointer at offset 64, here to a ret. */
#define FFI_CLOSURE "\xf3\x0f\x1e\xfa\x4c\x8d\x15\xf5\xff\xff\xff\xff\x25\x1f\0\0\0\xc3"
#define FFI_CLOSURE_END 33

static APART void run_generated(long kind)
{
	static const char kinds[][64] = { FRAMELESS,
					  FRAMED,
					  PUSH_AND_JUMP JAVA_RETURN_ENTRY FRAMED,
					  PUSH_AND_JUMP OTHER_RETURN_ENTRY FRAMED,
					  FRAMELESS_STUB FRAMED,
					  CALL_OFTEN JAVA_LEAF,
					  CALL_OFTEN V8_LEAF,
					  CALL_OFTEN FFI_CLOSURE };
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, kinds[kind], sizeof(kinds[kind]));
	((char **)code)[8] = (char *)code + FFI_CLOSURE_END;
	((void (*)(long))code)(spins);
	/* The code can be read only while the process lives, and a busy recorder is late. */
	sleep(1);
	sink++;
}

static APART void *return_address(void)
{
	return __builtin_return_address(0);
}

/* Points rbp at what a finished call has left behind: mov %rsi, %rbp, saved and restored. */
static APART void mislead_by_rbp(long unused)
{
	static const char text[] = "\x55\x48\x89\xf5\x48\xff\xcf\x7f\xfb\x5d\xc3";
	void *stale[64] = { NULL, return_address() };
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, text, sizeof(text));
	((void (*)(long, void *))code)(spins, stale);
	sink += unused;
}

/* Drops the pages that hold its own callers, and so can never return. */
static APART void lose_stack(long size)
{
	char *local = alloca(size);

	madvise((void *)(((long)local + 4096) & -4096), size + 4096, MADV_DONTNEED);
	spin();
	__asm__ volatile("mov $60, %eax; xor %edi, %edi; syscall");
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(long);
	} modes[] = {
		{ "mislead", mislead_by_rbp },	{ "recurse", recurse },
		{ "big-frame", big_frame },	{ "vfork", vfork_often },
		{ "signal", take_signal },	{ "rootless", run_rootless },
		{ "tail", call_tail_caller },	{ "longjmp", jump_out },
		{ "generated", run_generated }, { "lose-stack", lose_stack },
#ifdef __GLIBC__
		{ "context", run_context },
#endif
	};

	if (getenv("SPINS"))
		spins = strtol(getenv("SPINS"), NULL, 10);
	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(modes[0]); i++) {
		if (strcmp(argv[1], modes[i].name) != 0)
			continue;
		modes[i].run(argc > 2 ? strtol(argv[2], NULL, 10) : 0);
		return sink < 0;
	}
	return 2;
}
