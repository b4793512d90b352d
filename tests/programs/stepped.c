/* Goes once through each kind of code whose frames are hard to leave, for a test to single-step. */
#include <alloca.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define APART __attribute__((noinline, noipa))

static volatile long sink;

static APART void use(const volatile void *address)
{
	sink += (long)address;
}

/* gcc realigns this frame through r10, and saves the old stack pointer in it. */
static APART void realigned(int size)
{
	volatile char aligned[64] __attribute__((aligned(64))), sized[size]; /* NOLINT */

	use(aligned);
	use(sized);
}

/* Its CFA is in rbp, so the callee's epilogue must give that back at every instruction. */
static APART void with_alloca(int size)
{
	use(alloca(size)); /* NOLINT(bugprone-signal-handler) */
	realigned(size);
	sink++;
}

static APART long many_registers(long a, long b, long c)
{
	const long d = sink, e = sink, f = sink;

	with_alloca(40);
	return a * d + b * e + c * f;
}

/* As in OpenSSL's AES-GCM: the CFA stays in rax across a call to a helper that leaves it alone. */
void cfa_in_scratch_register(void);
__asm__(".pushsection .text\n"
	".type helper, @function\n"
	"helper: .cfi_startproc\n"
	"	nop\n"
	"	ret\n"
	"	.cfi_endproc\n"
	".size helper, . - helper\n"
	".type cfa_in_scratch_register, @function\n"
	"cfa_in_scratch_register: .cfi_startproc\n"
	"	mov %rsp, %rax\n"
	"	.cfi_def_cfa_register %rax\n"
	"	and $-128, %rsp\n"
	"	call helper\n"
	"	mov %rax, %rsp\n"
	"	.cfi_def_cfa_register %rsp\n"
	"	ret\n"
	"	.cfi_endproc\n"
	".size cfa_in_scratch_register, . - cfa_in_scratch_register\n"
	".popsection");

static int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

static void handler(int number)
{
	sink = many_registers(number, 2, 3);
}

int main(void)
{
	char words[3][32] = { "c", "a" };
	struct timespec now;

	sink = many_registers(1, 2, 3);
	cfa_in_scratch_register();
	signal(SIGUSR1, handler);
	raise(SIGUSR1);
	clock_gettime(CLOCK_MONOTONIC, &now);
	snprintf(words[2], sizeof(words[2]), "%ld %f", now.tv_nsec, 1.5);
	qsort(words, 3, sizeof(words[0]), compare);
	return 0;
}
