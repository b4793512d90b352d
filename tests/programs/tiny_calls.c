/* Spends much of half a second in a PLT stub and in the vDSO. Build it with -fno-builtin. */
#include <stdlib.h>
#include <time.h>

static volatile long sink;

static __attribute__((noinline)) void call_libc(void)
{
	for (int i = 0; i < 500000; i++)
		sink = labs(i);
}

static __attribute__((noinline)) void call_vdso(void)
{
	struct timespec now;

	for (int i = 0; i < 20000; i++)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

int main(void)
{
	while (clock() < CLOCKS_PER_SEC / 2) {
		call_libc();
		call_vdso();
	}
	return 0;
}
