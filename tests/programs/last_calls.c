/* Each return address on the stack of `endless` belongs to code that never runs. */
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;
static volatile int is_endless = 1;

static __attribute__((noinline)) void endless(void)
{
	while (is_endless) {
		for (int i = 0; i < 1000000; i++)
			sink++;
		if (clock() > CLOCKS_PER_SEC / 5)
			exit(0);
	}
}

static inline __attribute__((always_inline)) void never_runs(void)
{
	sink = 7;
}

__attribute__((noinline, noreturn)) void before_inline(void)
{
	endless(); /* calls endless */
	never_runs();
	abort();
}

__attribute__((noinline)) void ends_in_call(void)
{
	before_inline(); /* calls before_inline */
}

int main(void)
{
	ends_in_call(); /* calls ends_in_call */
}
