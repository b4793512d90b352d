/*
 * handmade KIND: spins on a stack of its own making, whose "return address" is only the address of
 * a function. Just before that function lies another, which never runs and which ends in
 * 0: a return, 1: a call of abort, 2: a call through a pointer.
 */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define NEIGHBOURS(n, last_instruction)                                                    \
	void entry##n(void);                                                               \
	__asm__(".pushsection .text\n"                                                     \
		".type never_called" #n ", @function\n"                                    \
		"never_called" #n ": .cfi_startproc\n" last_instruction "\n.cfi_endproc\n" \
		".size never_called" #n ", . - never_called" #n "\n"                       \
		".type entry" #n ", @function\n"                                           \
		"entry" #n ": .cfi_startproc\n"                                            \
		"push %rax; .cfi_adjust_cfa_offset 8; call spin; ud2\n"                    \
		".cfi_endproc\n"                                                           \
		".size entry" #n ", . - entry" #n "\n"                                     \
		".popsection")

NEIGHBOURS(0, "ret");
NEIGHBOURS(1, "call abort@PLT");
NEIGHBOURS(2, "call *%rax");

void spin(void);

void spin(void)
{
	while (clock() < CLOCKS_PER_SEC / 5)
		for (volatile int i = 0; i < 1000000; i++)
			;
	_Exit(0);
}

int main(int argc, char **argv)
{
	static void (*const entries[])(void) = { entry0, entry1, entry2 };
	static uintptr_t stack[8192] __attribute__((aligned(16)));
	void (*const entry)(void) = entries[strtoul(argv[argc - 1], NULL, 10) % 3];

	stack[8001] = (uintptr_t)entry;
	__asm__ volatile("mov %0, %%rsp; xor %%ebp, %%ebp; jmp *%1"
			 :
			 : "a"(&stack[8001]), "c"(entry)
			 : "memory");
}
