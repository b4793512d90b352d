/* Spins 100 frames deep, and prints the median length in nanoseconds of the stalls that it sees. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define STALL_COUNT 5000
#define SHORTEST_STALL 1000

static long stalls[STALL_COUNT];

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

static int compare(const void *a, const void *b)
{
	return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
__attribute__((noipa)) static void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	for (long count = 0, last = now(); !depth && count < STALL_COUNT;) {
		const long time = now();

		if (time - last >= SHORTEST_STALL)
			stalls[count++] = time - last;
		last = time;
	}
}

int main(void)
{
	descend(100);
	qsort(stalls, STALL_COUNT, sizeof(*stalls), compare);
	printf("%ld\n", stalls[STALL_COUNT / 2]);
	return 0;
}
