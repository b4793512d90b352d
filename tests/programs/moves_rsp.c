/* Spins with rsp lowered behind the unwind data's back, above the frames of a recursion that has
 * ended. */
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

int main(void)
{
	while (clock() < CLOCKS_PER_SEC / 2) {
		next = visit;
		next(40);
		next = spin;
		next(2000000);
	}
	return 0;
}
