/* Spins with rsp lowered behind the unwind data's back, above the frames of a recursion that has
 * ended. With an argument, it does so in ways that are harder to follow. */
#include <time.h>

static volatile unsigned long sink;
static void (*volatile next)(unsigned long);

__attribute__((noipa)) static void visit(unsigned long depth)
{
	if (depth)
		next(depth - 1);
	sink++;
}

__attribute__((noipa)) static void spin(unsigned long turns)
{
	__asm__ volatile("sub $128, %%rsp; 1: dec %0; jnz 1b; add $128, %%rsp"
			 : "+r"(turns)
			 :
			 : "cc", "memory");
}

#define LOOP "; 1: dec %0; jnz 1b; "
#define IDIOM(name, before, after)                                                           \
	__attribute__((noipa)) static void name(unsigned long turns)                         \
	{                                                                                    \
		__asm__ volatile(before LOOP after : "+D"(turns) : : "rax", "cc", "memory"); \
	}

IDIOM(in_steps, "mov $8, %%eax; 2: sub $16, %%rsp; dec %%eax; jnz 2b", "add $128, %%rsp")
IDIOM(past_data, "sub $128, %%rsp; jmp 2f; .byte 0x06, 0x48, 0xb8; 2:", "add $128, %%rsp")
IDIOM(by_pointer, "sub $128, %%rsp; lea 2f(%%rip), %%rax; jmp *%%rax; 2:", "add $128, %%rsp")
IDIOM(own_address, "sub $120, %%rsp; call 2f; 2:", "add $128, %%rsp")
IDIOM(borrows_rbp, "mov %%rbp, %%rax; lea -192(%%rsp), %%rbp", "mov %%rax, %%rbp")

int main(int argc, char **argv)
{
	static void (*const idioms[])(unsigned long) = { in_steps, past_data, by_pointer,
							 own_address, borrows_rbp };

	(void)argv;
	for (unsigned i = 0; clock() < CLOCKS_PER_SEC / 2; i++) {
		next = visit;
		next(40);
		next = argc > 1 ? idioms[i % (sizeof(idioms) / sizeof(*idioms))] : spin;
		next(2000000);
	}
	return 0;
}
