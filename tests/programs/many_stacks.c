/* Spins for SECONDS at the end of random paths of 24 calls, so that nearly every sample is new. */
#include <stdlib.h>
#include <time.h>

#define DEPTH 24

static volatile unsigned long sink;
static unsigned seed = 1;

static void descend(int depth);

#define DEFINE_STEP(name)                                     \
	static __attribute__((noinline)) void name(int depth) \
	{                                                     \
		descend(depth);                               \
		sink += __LINE__;                             \
	}

DEFINE_STEP(north)
DEFINE_STEP(east)
DEFINE_STEP(south)
DEFINE_STEP(west)

static void descend(int depth)
{
	static void (*const steps[])(int) = { north, east, south, west };

	if (depth) {
		steps[rand_r(&seed) / 16 % 4](depth - 1);
		return;
	}
	for (int i = 0; i < 10000; i++)
		sink++;
}

int main(int argc, char **argv)
{
	const time_t end = time(NULL) + (argc > 1 ? atoi(argv[1]) : 60);

	while (time(NULL) < end)
		descend(DEPTH);
	return 0;
}
