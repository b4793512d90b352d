/*
 * Generated code as Erlang's JIT makes it: `outer` calls `inner`, which keeps rbp but spends time
 * before its prologue, where rbp is still that of `outer`. With an argument it runs as a Julia task
 * does, on a stack that has no root.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

extern const char generated[], generated_end[];

__asm__(".pushsection .rodata\n"
	"generated:\n"
	"	push %rbp; mov %rsp, %rbp; call 1f; leave; ret\n"
	"	.org generated + 0x100\n"
	"1:	mov $1000000, %ecx\n"
	"2:	loop 2b\n"
	"	.org generated + 0x110, 0x90\n"
	"	push %rbp; mov %rsp, %rbp; mov $1000000, %ecx\n"
	"3:	loop 3b\n"
	"	leave; ret\n"
	"generated_end:\n"
	".popsection");

static __attribute__((noipa, noreturn)) void start_task(void)
{
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, generated, generated_end - generated);
	while (clock() < CLOCKS_PER_SEC / 2)
		((void (*)(void))code)();
	_Exit(0);
}

int main(int argc, char **argv)
{
	static char stack[1 << 16] __attribute__((aligned(16)));

	(void)argv;
	if (argc > 1)
		__asm__ volatile("mov %0, %%rsp; xor %%ebp, %%ebp; push $0; jmp *%1"
				 :
				 : "a"(stack + sizeof(stack)), "d"(start_task));
	start_task();
}
