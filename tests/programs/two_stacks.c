/* Calls a function on another stack, with the unwind data that OCaml 5 gives such a switch. */
#include <time.h>

void switch_and_call(void (*function)(void), void *top);
__asm__(".pushsection .text\n"
	".type switch_and_call, @function\n"
	"switch_and_call: .cfi_startproc; .cfi_signal_frame\n"
	"	.fill 32, 1, 0x90\n"
	"	mov %rsp, -8(%rsi); lea -16(%rsi), %rsp\n"
	"	.cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8\n" /* the CFA is *(rsp + 8) + 8 */
	"	call *%rdi; mov 8(%rsp), %rsp\n"
	"	.cfi_def_cfa %rsp, 8\n"
	"	ret; .cfi_endproc\n"
	".size switch_and_call, . - switch_and_call\n"
	".popsection");

static void spin(void)
{
	while (clock() < CLOCKS_PER_SEC / 3)
		for (volatile int i = 0; i < 1000000; i++)
			;
}

int main(void)
{
	static char stack[1 << 16] __attribute__((aligned(16)));

	switch_and_call(spin, stack + sizeof(stack));
	return 0;
}
