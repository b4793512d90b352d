/* Spends its time in calls by pointer, and so in retpolines if it is built with them. */
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

/* It ends in a call that never returns, and the next function is only pointed at. */
__attribute__((constructor(101))) static void check_early(void)
{
	if (sink)
		abort();
}

__attribute__((noinline)) static unsigned long add(unsigned long x)
{
	return x + 7;
}

static unsigned long (*volatile step)(unsigned long) = add;

__attribute__((noinline)) static void dispatch(void)
{
	for (int i = 0; i < 100000; i++)
		sink = step(sink);
}

/* With an argument, it calls the C library instead. */
int main(int argc, char **argv)
{
	unsigned seed = 1;

	(void)argv;
	while (clock() < CLOCKS_PER_SEC / 3) {
		if (argc == 1)
			dispatch();
		for (int i = 0; argc > 1 && i < 100000; i++)
			rand_r(&seed);
	}
	return 0;
}
